"""Protobuf's wire format in plain Python, for the odd message that is read without its classes."""

from collections.abc import Iterator

_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5


def fields(message: bytes | int) -> Iterator[tuple[int, bytes | int]]:
    """Yield each field's number and value: a varint as a number, any other as bytes. Junk raises `ValueError`."""
    if isinstance(message, int):
        raise ValueError("a number stands where a message should")
    at = 0
    while at < len(message):
        tag, at = (message[at], at + 1) if message[at] < 0x80 else _varint(message, at)
        if tag & 7 == _VARINT:
            value, at = _varint(message, at)
            yield tag >> 3, value
            continue
        if tag & 7 not in (_FIXED_64, _SIZED, _FIXED_32):
            raise ValueError(f"wire type {tag & 7} is not supported")
        size, at = _varint(message, at) if tag & 7 == _SIZED else (4 if tag & 7 == _FIXED_32 else 8, at)
        if at + size > len(message):
            raise ValueError("a field runs past the end of its message")
        yield tag >> 3, message[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while at < len(data) and shift < 70:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at
    raise ValueError("a number does not end")
