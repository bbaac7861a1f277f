"""A record's values, as JSON can hold them and as one line of text."""

import math
import struct
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from pretrain_ops.records.record import Record

LONGEST_BYTES_SHOWN = 2000


def features_of(record: Record) -> dict[str, dict[str, Any]]:
    return {name: {"dtype": record.dtypes[name], "values": plain_values(record[name])} for name in sorted(record)}


def plain_values(values: Iterable[Any]) -> list[Any]:
    """Return values that JSON can hold: bytes as text or as their size, and floats that are not finite by name."""
    return [_plain(value) for value in values]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return _shortest_float32(value) if math.isfinite(value) else str(value)
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"<{len(value):,} bytes, starting {value[:8].hex(' ')}>"


def _shortest_float32(value: float) -> float:
    rounded = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next((each for each in rounded if struct.pack("f", each) == struct.pack("f", value)), value)


def describe_values(values: Sequence[Any], most: int) -> str:
    """Describe the values on one line, with a long run of one value written once."""
    words = []
    for value, run in groupby(values):
        word, repeats = str(value).replace("\n", "\\n"), len(list(run))
        if len(word) > LONGEST_BYTES_SHOWN:
            word = f"{word[:LONGEST_BYTES_SHOWN]}…"
        words += [f"{word}\N{MULTIPLICATION SIGN}{repeats}"] if repeats > 3 else [word] * repeats
    return " ".join([*words[:most], *["…"] * (len(words) > most)])
