"""Find a split from the path that a user gives, and keep its build from `gc` while it is read."""

import os

from pretrain_ops.errors import InputError
from pretrain_ops.loading.lean_manifest import lean_manifest
from pretrain_ops.loading.noise import noise_of
from pretrain_ops.loading.split import Split
from pretrain_ops.records.schema import holds_sequences, is_ragged
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build, find_build
from pretrain_ops.store.reader_lock import ReaderLock


class OpenSplit:
    """One split of a locked build. An unpickled copy takes its own lock on the same build, even if LATEST has moved."""

    def __init__(self, path: str | os.PathLike[str], name: str) -> None:
        self.name = name
        self.build, self.lock = _lock_build(files.absolute(os.fspath(path)))
        manifest = lean_manifest(self.build)
        self.records_id = manifest.records_id
        self.split = Split.of(self.build, manifest, name)
        if is_ragged(self.split.schema) and not holds_sequences(self.split.schema):
            raise InputError(
                f"The records of {self.build.path} differ in length, so they cannot be batched. "
                f"Read them with `tfds.builder_from_directory({self.build.records_folder!r})`."
            )
        if not self.split.files:
            there = ", ".join(sorted({file.split for file in manifest.files if file.records}))
            raise InputError(f"{self.build.path} has no records in the split '{name}'. Its splits are: {there}.")
        self.noise = noise_of(manifest)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.lock = ReaderLock(self.build)


def _lock_build(path: str) -> tuple[Build, ReaderLock]:
    """Find and lock the build. Try again if a newer build replaced and removed it just before it was locked."""
    build = _find_build(path)
    lock = ReaderLock(build)
    return (build, lock) if build.is_published() or _find_build(path) == build else _lock_build(path)


def _find_build(path: str) -> Build:
    if found := find_build(path):
        return found
    raise InputError(f"{path} is neither a build nor an output folder with one. Run `pretrain-ops build` first.")
