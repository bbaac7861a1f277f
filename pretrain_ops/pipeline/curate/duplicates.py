"""What a deduplicator's rounds have found."""

from collections.abc import Sequence

import numpy as np
import pyarrow
from numpy.typing import NDArray

from pretrain_ops.store.columns import text_column_of_buffers
from pretrain_ops.store.sections import read_section
from pretrain_ops.store.stored import Stored


class Duplicates(Stored):
    location: str
    """A file with a section for each piece."""
    first_piece: int

    def of_piece(self, number: int) -> tuple[NDArray[np.int64], pyarrow.Array]:
        """Return the rows of a piece's duplicates, and the id of the document that stays for each."""
        rows, *ids = read_section(self.location, number - self.first_piece)
        return np.frombuffer(rows, np.int64), decode_ids(ids)


def encode_ids(ids: pyarrow.Array) -> list[bytes]:
    """Return the offsets and the text of an array of large strings. It must not be a slice of another array."""
    _, offsets, text = ids.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(ids) + 1)
    return [offsets.tobytes(), text[: offsets[-1]].to_pybytes()]


def decode_ids(buffers: Sequence[memoryview]) -> pyarrow.Array:
    offsets, text = map(bytes, buffers)
    return text_column_of_buffers(np.frombuffer(offsets, np.int64), text)
