"""Load only what a reader needs of a manifest. A whole one with 100,000 files takes 700 MB in every worker."""

import msgspec

from pretrain_ops.errors import ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import DEFAULT_SOURCE, Manifest
from pretrain_ops.store.output import Build

_LONG_LISTS = ("inputs", "shards", "files", "joined_from")


class _ListedFile(msgspec.Struct, gc=False):
    """These are the fields of a `RecordFile` that locate and count its records."""

    name: str
    split: str
    key: str
    records: int
    bytes: int
    source: str = DEFAULT_SOURCE
    url: str | None = None


def lean_manifest(build: Build) -> Manifest:
    """Return a manifest with no inputs or shards, whose files have only the fields of `_ListedFile`."""
    try:
        parts = msgspec.json.decode(files.read_bytes(build.manifest_path), type=dict[str, msgspec.Raw])
        manifest = Manifest.model_validate_json(msgspec.json.encode(parts | {name: [] for name in _LONG_LISTS}))
        return manifest.model_copy(update={"files": msgspec.json.decode(parts["files"], type=list[_ListedFile])})
    except (FileNotFoundError, KeyError, ValueError) as error:
        build.manifest()  # This names the fault and its fix.
        raise ValidationError(f"{build.manifest_path} is damaged ({error}). Delete it and build again.") from error
