"""Where the index lies, and reading and writing its binary files. Each ends with its checksum."""

from typing import TypeVar

import msgspec
import xxhash

from pretrain_ops.errors import ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import without_suffix

INDEX_VERSION = 1
"""Part of the name or key of every file of the index. Raise it with any change to their format."""
_CHECKSUM_BYTES = 8

Content = TypeVar("Content", bound=msgspec.Struct)


class DamagedIndex(ValidationError):
    def __init__(self, location: str) -> None:
        super().__init__(f"{location} is damaged. Delete it and build again.")
        self.location = location


def index_folder(output: Output) -> str:
    return output.in_store("index")


def shard_list_path(output: Output, build_id: str) -> str:
    return files.join(index_folder(output), f"{build_id}.{INDEX_VERSION}.json")


def documents_path(output: Output, key: str) -> str:
    return files.join(index_folder(output), key[:2], f"{key}.{INDEX_VERSION}.documents")


def origins_path(output: Output, record_key: str) -> str:
    return files.join(index_folder(output), record_key[:2], f"{without_suffix(record_key)}.{INDEX_VERSION}.origins")


def write_file(location: str, content: msgspec.Struct) -> None:
    encoded = msgspec.msgpack.encode(content)
    files.write_unsynced(location, encoded + xxhash.xxh3_64_digest(encoded))


def read_file(location: str, kind: type[Content]) -> Content:
    try:
        stored = memoryview(files.read_bytes(location))
    except FileNotFoundError:
        raise ValidationError(f"{location} is missing. Build again to restore it.") from None
    if xxhash.xxh3_64_digest(stored[:-_CHECKSUM_BYTES]) != stored[-_CHECKSUM_BYTES:]:
        raise DamagedIndex(location)
    return msgspec.msgpack.decode(stored[:-_CHECKSUM_BYTES], type=kind)
