"""Parse a `tf.train.Example` in plain Python, which needs no schema and loads no kernel."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

from pretrain_ops.records.protobuf import fields
from pretrain_ops.records.schema import DataType

_DTYPES: dict[int, DataType] = {1: "bytes", 2: "float32", 3: "int64"}
_CONTEXT, _FEATURE_LISTS = 1, 2


class Example(Mapping[str, list[Any]]):
    """A `tf.train.Example`, whose features are decoded when asked for. A SequenceExample's steps are `name[step]`."""

    def __init__(self, payload: bytes) -> None:
        """Raise `ValueError` if the payload is neither. Looking up a damaged feature does so too."""
        self.dtypes: dict[str, DataType] = {}
        self._lists: dict[str, bytes | int] = {}
        for part, entries in fields(payload):
            for _, entry in fields(entries):
                parsed = dict(fields(entry))
                key, value = parsed.get(1, b""), parsed.get(2, b"")
                if part not in (_CONTEXT, _FEATURE_LISTS) or isinstance(key, int):
                    raise ValueError("it is not a tf.train.Example")
                if part == _CONTEXT:
                    self._add(key.decode(), value)
                else:
                    for step, (_, feature) in enumerate(fields(value)):
                        self._add(f"{key.decode()}[{step}]", feature)

    def _add(self, name: str, feature: bytes | int) -> None:
        kind, values = next(fields(feature), (1, b""))
        if kind not in _DTYPES:
            raise ValueError("it is not a tf.train.Example")
        self.dtypes[name], self._lists[name] = _DTYPES[kind], values

    def __getitem__(self, name: str) -> list[Any]:
        dtype, items = self.dtypes[name], [item for _, item in fields(self._lists[name])]
        if dtype == "int64":
            return [value for item in items for value in ([_signed(item)] if isinstance(item, int) else _varints(item))]
        blobs = [item for item in items if isinstance(item, bytes)]
        if len(blobs) < len(items) or (dtype == "float32" and any(len(blob) % 4 for blob in blobs)):
            raise ValueError(f"'{name}' is not a list of {dtype}")
        return blobs if dtype == "bytes" else [value for (value,) in struct.iter_unpack("<f", b"".join(blobs))]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lists)

    def __len__(self) -> int:
        return len(self._lists)


def _signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 else value


def _varints(packed: bytes) -> list[int]:
    if packed.isascii():
        return list(packed)
    values, value, shift = [], 0, 0
    for byte in packed:
        if byte < 0x80:
            value |= byte << shift
            values.append(_signed(value) if shift == 63 else value)
            value = shift = 0
        elif shift < 63:
            value |= (byte & 0x7F) << shift
            shift += 7
        else:
            raise ValueError("a number does not end")
    return values
