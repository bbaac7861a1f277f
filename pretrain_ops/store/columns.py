"""Arrow columns, made from buffers, since pyarrow's own conversions import pandas, which takes a second."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow


def number_column(values: NDArray[Any], is_given: NDArray[np.bool_] | None = None) -> pyarrow.Array:
    import pyarrow

    buffers = [_validity(is_given), pyarrow.py_buffer(np.ascontiguousarray(values))]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(values.dtype), len(values), buffers)


def bytes_column(values: Sequence[bytes], joined: bytes | None = None) -> pyarrow.Array:
    import pyarrow

    offsets = np.cumsum([0, *map(len, values)], dtype=np.int64)
    buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(joined or b"".join(values))]
    return pyarrow.Array.from_buffers(pyarrow.large_binary(), len(values), buffers)


def text_column(values: Sequence[str | None]) -> pyarrow.Array:
    import pyarrow

    column = bytes_column([(each or "").encode(errors="backslashreplace") for each in values])
    is_given = np.array([each is not None for each in values], bool)
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(values), [_validity(is_given), *column.buffers()[1:]])


def text_column_of_buffers(offsets: NDArray[np.int64], joined: NDArray[np.uint8] | bytes) -> pyarrow.Array:
    import pyarrow

    buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(joined)]
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(offsets) - 1, buffers)


def repeated_texts(choices: Sequence[str | None], indices: NDArray[Any]) -> pyarrow.Array:
    """Return the column `choices[indices]`, without a Python object for each row."""
    return text_column(choices).take(number_column(indices))


def _validity(is_given: NDArray[np.bool_] | None) -> pyarrow.Buffer | None:
    import pyarrow

    return None if is_given is None or is_given.all() else pyarrow.py_buffer(np.packbits(is_given, bitorder="little"))
