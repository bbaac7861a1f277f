"""Keys and checksums, which are both computed from content."""

import hashlib
import json
from typing import Any

import xxhash

from pretrain_ops.storage import files

READ_BYTES = 1 << 20


def key_of(description: Any) -> str:
    """Return a key that is the same for equal JSON values, on any machine."""
    return key_of_bytes(json.dumps(description, sort_keys=True, separators=(",", ":")).encode())


def key_of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Checksum:
    """This guards record files against damage, not against forgery, so it can be the fastest good hash."""

    def __init__(self) -> None:
        self._hash = xxhash.xxh3_128()
        self.size = 0

    def update(self, content: bytes | memoryview) -> None:
        self._hash.update(content)
        self.size += len(content)

    def __str__(self) -> str:
        return f"xxh3-128:{self._hash.hexdigest()}"

    @classmethod
    def of_file(cls, location: str) -> "Checksum":
        checksum = cls()
        with files.open_to_read(location) as file:
            while block := file.read(READ_BYTES):
                checksum.update(block)
        return checksum
