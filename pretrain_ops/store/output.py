"""The layout of a spec's output folder."""

import functools
import re
from dataclasses import dataclass

from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.shards import ShardStore


@dataclass(frozen=True)
class Build:
    path: str

    @property
    def id(self) -> str:
        return files.base_name(self.path)

    @property
    def manifest_path(self) -> str:
        return files.join(self.path, "manifest.json")

    @property
    def records_folder(self) -> str:
        return files.join(self.path, "tfrecords")

    def record_path(self, name: str) -> str:
        return files.join(self.records_folder, name)

    def has_records_folder(self, manifest: Manifest) -> bool:
        """Tell whether the folder should hold every file. In a bucket it does once anything has asked for it."""
        if not all(file.url for file in manifest.files):
            return True
        return any(not name.startswith(".") for name in files.list_names(self.records_folder))

    def stored_paths(self, manifest: Manifest) -> list[str]:
        """Return the files in the store beside this build. If the output was moved, the manifest's URLs are stale."""
        builds = files.parent(self.path)
        in_an_output = files.base_name(builds) == "builds"
        store = Output(files.parent(builds)).shards
        return [file.url if file.url and not in_an_output else store.path(file.key) for file in manifest.files]

    def record_paths(self, manifest: Manifest) -> list[str]:
        """Return where to read each of the manifest's files."""
        if self.has_records_folder(manifest):
            return [self.record_path(file.name) for file in manifest.files]
        return self.stored_paths(manifest)

    def is_published(self) -> bool:
        return files.is_file(self.manifest_path)

    def manifest(self) -> Manifest:
        if not self.is_published():
            raise ValidationError(f"{self.manifest_path} is missing. Run the build again to restore it.")
        return load_manifest(self.manifest_path)


def load_manifest(location: str) -> Manifest:
    return _load_manifest(location, files.fingerprint(location))


@functools.lru_cache(maxsize=2)
def _load_manifest(location: str, fingerprint: str | None) -> Manifest:
    """This is cached: a build asks several times, and a manifest of 100,000 shards takes seconds."""
    return Manifest.load(location)


@dataclass(frozen=True)
class Output:
    path: str

    @property
    def shards(self) -> ShardStore:
        return ShardStore(self.in_store("records"))

    @property
    def text_folder(self) -> str:
        return self.in_store("text")

    @property
    def latest_path(self) -> str:
        return files.join(self.path, "LATEST")

    def in_store(self, *names: str) -> str:
        return files.join(self.path, "store", *names)

    def tokenizer_path(self, name: str) -> str:
        return self.in_store("tokenizers", name)

    def model_dir(self, name: str) -> str:
        return files.join(self.path, "models", name)

    def build(self, build_id: str) -> Build:
        return Build(files.join(self.path, "builds", build_id))

    def failed(self, build_id: str) -> str:
        """Return the folder for the report of a build that was not published."""
        return files.join(self.path, "failed", build_id)

    def latest(self) -> Build | None:
        if not files.exists(self.latest_path):
            return None
        build_id = files.read_bytes(self.latest_path).decode(errors="replace").strip()
        if not re.fullmatch(r"[0-9a-f]+", build_id):
            raise ValidationError(f"{self.latest_path} does not hold a build's id. Run the build again to restore it.")
        return self.build(build_id)

    def set_latest(self, build_id: str) -> None:
        files.write_bytes(self.latest_path, f"{build_id}\n".encode())


def refuse_spec(path: str) -> None:
    """Refuse a spec in place of an output, which is an easy slip since most commands take a spec."""
    if path.endswith((".yaml", ".yml")) and files.is_file(path):
        raise InputError(f"{path} is a spec. Give its `output` folder.")


def find_build(path: str) -> Build | None:
    refuse_spec(path)
    build = Build(files.parent(path) if files.base_name(path) == "tfrecords" else path)
    builds = files.parent(build.path)
    in_builds = files.base_name(builds) == "builds" and not builds.endswith("://builds")
    if build.is_published() or (in_builds and files.exists(Output(files.parent(builds)).in_store("records"))):
        return build
    return Output(path).latest()
