"""Files of numbered sections, so that each of many readers can fetch its own. A section is a list of buffers."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import xxhash

from pretrain_ops.errors import RunError
from pretrain_ops.storage import files

INDEX = ".index"
"""The suffix of the file with each section's start, end and checksum. It is written last."""
_ENTRY_BYTES = 24


def has_sections(location: str) -> bool:
    return files.exists(location + INDEX) and files.exists(location)


def write_sections(location: str, sections: Iterable[Sequence[Any]]) -> None:
    entries, end = [], 0
    with files.open_atomic(location) as file:
        for section in sections:
            content = msgspec.msgpack.encode([memoryview(each) for each in section])
            file.write(content)
            entries.append((end, end := end + len(content), xxhash.xxh3_64_intdigest(content)))
    files.write_unsynced(location + INDEX, np.array(entries, "<u8").tobytes())


def read_section(location: str, number: int) -> list[memoryview]:
    entry = files.read_bytes(location + INDEX, number * _ENTRY_BYTES, (number + 1) * _ENTRY_BYTES)
    start, end, checksum = np.frombuffer(entry.ljust(_ENTRY_BYTES, b"\0"), "<u8").tolist()
    content = files.read_bytes(location, start, end) if start < end < start + 2**32 else b""
    if xxhash.xxh3_64_intdigest(content) != checksum:
        files.remove(location + INDEX)
        raise RunError(f"{location} was damaged. Run again to rewrite it.")
    return msgspec.msgpack.decode(content, type=list[memoryview])
