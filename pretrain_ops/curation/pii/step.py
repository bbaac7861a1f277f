"""The `pii` step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import Field

from pretrain_ops.curation.base import Measures, Transform

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.curation.batch import Batch

_FINDERS = ("secrets", "emails", "ipv4_addresses", "ipv6_addresses")


class Pii(Transform):
    """Replaces e-mail addresses, public IP addresses and evident secret keys. Null leaves that kind as it is."""

    emails: str | None = Field("email@example.com", description="What replaces an e-mail address.")
    ipv4_addresses: str | None = Field("192.0.2.1", description="What replaces a public IPv4 address.")
    ipv6_addresses: str | None = Field("2001:db8::1", description="What replaces a public IPv6 address.")
    secrets: str | None = Field("<SECRET>", description="What replaces a private key or an access token.")

    def measure(self, batch: Batch) -> Measures:
        return batch.shared(_replaced, *self._replacements())[1]

    def counts(self, measures: Measures, reached: NDArray[np.bool_]) -> Mapping[str, int]:
        return {name: int(measures[name][reached].sum()) for name, _ in self._replacements()}

    def rewrite(self, batch: Batch) -> Batch:
        return batch.with_texts(batch.shared(_replaced, *self._replacements())[0])

    def _replacements(self) -> list[tuple[str, bytes]]:
        return [(name, text.encode()) for name in _FINDERS if (text := getattr(self, name)) is not None]


def _replaced(batch: Batch, *replacements: tuple[str, bytes]) -> tuple[list[bytes], Measures]:
    """Return the new texts, and how many of each kind were replaced in each."""
    import numpy as np

    from pretrain_ops.curation.pii import finding

    texts, counts = list(batch.contents), {name: np.zeros(len(batch), np.int32) for name, _ in replacements}
    for name, replacement in replacements:
        find = getattr(finding, name)
        for index in finding.may_have_secrets(texts) if name == "secrets" else range(len(texts)):
            if spans := list(find(text := texts[index])):
                edges = [0, *(edge for span in spans for edge in span), len(text)]
                texts[index] = replacement.join(map(text.__getitem__, map(slice, edges[::2], edges[1::2])))
                counts[name][index] = len(spans)
    return texts, counts
