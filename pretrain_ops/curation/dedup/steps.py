"""`dedup_exact` and `dedup_minhash`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import xxhash
from pydantic import Field

from pretrain_ops.curation.base import Deduplicator, UsesUnicodeTables
from pretrain_ops.settings import Integer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.curation.batch import Batch


class DedupExact(Deduplicator):
    """Drops each document whose text is exactly that of an earlier one."""

    reason = "exact_duplicate"

    def sign(self, batch: Batch) -> NDArray[np.uint64]:
        import numpy as np

        return np.fromiter(map(xxhash.xxh3_64_intdigest, batch.contents), np.uint64, len(batch)).reshape(-1, 1)


class DedupMinhash(UsesUnicodeTables, Deduplicator):
    """Drops each document that shares most of its n-grams with an earlier one. The defaults are FineWeb's."""

    ngram: Integer = Field(5, ge=1, le=100, description="The words in an n-gram. A shorter document always stays.")
    bands: Integer = Field(
        14, ge=1, le=512, description="Documents match if any band is equal, so more bands drop more."
    )
    band_size: Integer = Field(8, ge=1, le=64, description="The hashes in a band. More of them drop less.")

    reason = "near_duplicate"

    def sign(self, batch: Batch) -> NDArray[np.uint64]:
        from pretrain_ops.curation.dedup.minhash import sign
        from pretrain_ops.curation.dedup.words import ngrams_of, words_of

        return sign(ngrams_of(batch.shared(words_of), self.ngram), self.bands, self.band_size)
