"""Finished record files, by key. A file counts as finished once its sidecar is written."""

import functools
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from pretrain_ops.errors import ValidationError
from pretrain_ops.progress import Progress
from pretrain_ops.storage import files
from pretrain_ops.store import companions
from pretrain_ops.store.keys import Checksum
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import Tally

logger = logging.getLogger(__name__)

Chunk = tuple[memoryview, int]
"""Encoded records, and how many they are."""

SIDECAR_VERSION = 1
"""Raise it when a tally gains counts that a build needs. Version 0 has no counts of the text."""
VALIDATION_VERSION = 1
"""Raise it when validation gains a check or a count. Every record file is then read again."""


class Sidecar(Stored):
    """The JSON file beside a record file, with its size, checksum and counts."""

    version: int = 0
    records: int
    bytes: int
    checksum: str
    companion_checksum: str | None = None
    fingerprint: str | None
    tally: Tally

    def file_facts(self) -> dict[str, Any]:
        """Return the fields that a manifest's entry for the file has too."""
        return {name: getattr(self, name) for name in ("records", "bytes", "checksum", "companion_checksum")}


class Validated(Sidecar):
    """Its fingerprint is from just before every record was read."""

    counts: dict[str, int]


class _Index(Stored):
    version: int = 1
    validated: dict[str, Validated]


@functools.lru_cache(maxsize=1)
def _read_index(location: str, fingerprint: str) -> Mapping[str, Validated]:
    """This is cached: a build asks several times, and the index has an entry for each file."""
    index = _Index.load(location)
    return index.validated if index.version == VALIDATION_VERSION else {}


def stored_key(content_key: str, suffix: str) -> str:
    """Return a record file's key. Like the stored file, it ends with the suffix of any format but TFRecord."""
    return content_key if suffix == ".tfrecord" else content_key + suffix


def stored_name(key: str) -> str:
    return key if "." in key else f"{key}.tfrecords"


def without_suffix(key: str) -> str:
    return key.partition(".")[0]


def index_path(stored: str) -> str:
    """Return where a container may keep an index that it can make again from the stored record file."""
    return f"{stored.rpartition('.')[0]}.offsets"


def _has_checksums(path: str, sidecar: Sidecar) -> bool:
    return str(Checksum.of_file(path)) == sidecar.checksum and companions.checksum(path) == sidecar.companion_checksum


class ShardStore:
    def __init__(self, folder: str) -> None:
        self.folder, self.validated_path = folder, files.join(folder, "validated.json")

    def path(self, key: str) -> str:
        return files.join(self.folder, key[:2], stored_name(key))

    def sidecar_path(self, key: str) -> str:
        return files.join(self.folder, key[:2], f"{without_suffix(key)}.json")

    def put(self, key: str, chunks: Iterable[Chunk], tally: Tally | None = None) -> Sidecar:
        """Two attempts at one key write the same bytes, so they may overlap. Making the chunks fills the tally."""
        checksum, records = Checksum(), 0
        with files.open_atomic(self.path(key)) as file:
            for content, count in chunks:
                file.write(content)
                checksum.update(content)
                records += count
        fingerprint = companions.fingerprint(self.path(key))
        sidecar = Sidecar(
            version=SIDECAR_VERSION,
            records=records,
            bytes=checksum.size,
            checksum=str(checksum),
            companion_checksum=companions.checksum(self.path(key)),
            fingerprint=fingerprint,
            tally=tally or Tally(),
        )
        self._write_sidecar(key, sidecar)
        return sidecar

    def find(self, key: str) -> Sidecar | None:
        """Return the sidecar of a finished, undamaged file. The file is read only if its fingerprint has changed."""
        return self._checked(key, companions.fingerprint, SIDECAR_VERSION)

    def find_all(self, keys: Iterable[str], least_version: int = SIDECAR_VERSION) -> dict[str, Sidecar]:
        """Do `find` for many keys. One listing and the index save all requests but those for new sidecars."""
        keys = list(keys)
        there = companions.fingerprints(self.folder, [*map(self.path, keys), *map(self.sidecar_path, keys)])
        keys = [key for key in keys if self.sidecar_path(key) in there]
        validated = self.find_validated(keys, there) if keys else {}
        known: dict[str, Sidecar] = {key: each for key, each in validated.items() if each.version >= least_version}
        keys = [key for key in keys if key not in known]

        def check(key: str) -> Sidecar | None:
            progress.advance()
            return self._checked(key, there.get, least_version)

        with Progress("Checking the store", len(keys), "files") as progress:
            sidecars = files.concurrently(check, keys, self.folder)
        return known | {key: sidecar for key, sidecar in zip(keys, sidecars, strict=True) if sidecar}

    def find_validated(self, keys: Iterable[str], fingerprints: Mapping[str, str]) -> dict[str, Validated]:
        """Return the files that have passed validation, and still have the fingerprints that they had then."""
        index = self._load_index()
        noted = ((key, index[key]) for key in keys if key in index)
        return {key: entry for key, entry in noted if entry.fingerprint == fingerprints.get(self.path(key), "")}

    def validated_fingerprints(self) -> dict[str, str | None]:
        """Return the fingerprint that each file had when it passed validation, by its key."""
        return {key: entry.fingerprint for key, entry in self._load_index().items()}

    def note_validated(self, counts_by_key: Mapping[str, dict[str, int]], fingerprints: Mapping[str, str]) -> None:
        """Record that files are valid. If two runs do so at once, one's entries may be lost and are checked again."""

        def entry(key: str) -> Validated | None:
            if sidecar := self._load_sidecar(key):
                facts = dict(sidecar) | {"fingerprint": fingerprints.get(self.path(key))}
                return Validated(**facts, counts=counts_by_key[key])
            return None

        entries = zip(counts_by_key, files.concurrently(entry, counts_by_key, self.folder), strict=True)
        if added := {key: validated for key, validated in entries if validated}:
            self._write_index({**self._load_index(), **added})

    def keep_validated(self, keys: Collection[str]) -> None:
        index = self._load_index()
        if len(kept := {key: entry for key, entry in index.items() if key in keys}) < len(index):
            self._write_index(kept)

    def fingerprints(self, keys: Iterable[str]) -> dict[str, str]:
        """Return the fingerprint of each record file that exists, by its path."""
        return companions.fingerprints(self.folder, map(self.path, keys))

    def _checked(self, key: str, fingerprint_of: Callable[[str], str | None], least_version: int) -> Sidecar | None:
        if not (sidecar := self._load_sidecar(key)) or sidecar.version < least_version:
            return None
        fingerprint = fingerprint_of(self.path(key))
        if fingerprint and (fingerprint == sidecar.fingerprint or _has_checksums(self.path(key), sidecar)):
            return sidecar
        logger.warning("%s is missing or damaged, and will be written again.", self.path(key))
        return None

    def is_outdated(self, key: str) -> bool:
        """Tell whether an earlier release wrote this file's sidecar."""
        sidecar = self._load_sidecar(key)
        return sidecar is not None and sidecar.version < SIDECAR_VERSION

    def forget(self, key: str) -> None:
        """Have the next build write this file again."""
        files.remove(self.sidecar_path(key))

    def _load_sidecar(self, key: str) -> Sidecar | None:
        try:
            return Sidecar.load(self.sidecar_path(key))
        except FileNotFoundError:
            return None
        except ValidationError:
            logger.warning("%s is damaged, so its records will be written again.", self.sidecar_path(key))
            return None

    def _write_sidecar(self, key: str, sidecar: Sidecar) -> None:
        files.write_unsynced(self.sidecar_path(key), sidecar.to_json())

    def _load_index(self) -> Mapping[str, Validated]:
        try:
            fingerprint = files.fingerprint(self.validated_path)
            return _read_index(self.validated_path, fingerprint) if fingerprint else {}
        except FileNotFoundError:
            return {}
        except ValidationError:
            logger.warning("%s is damaged, so every file will be validated again.", self.validated_path)
            files.remove(self.validated_path)
            return {}

    def _write_index(self, validated: dict[str, Validated]) -> None:
        index = _Index(version=VALIDATION_VERSION, validated=validated)
        files.write_unsynced(self.validated_path, index.model_dump_json().encode())
