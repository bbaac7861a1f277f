"""A record file may have a companion beside it, without which it cannot be read. The two count as one file."""

from collections.abc import Iterable

from pretrain_ops.storage import files, store_for
from pretrain_ops.store.keys import Checksum

COMPANION_SUFFIXES = {"bin": "idx"}


def companion_of(location: str) -> str | None:
    stem, _, suffix = location.rpartition(".")
    return f"{stem}.{COMPANION_SUFFIXES[suffix]}" if suffix in COMPANION_SUFFIXES else None


def with_companion(location: str) -> list[str]:
    """The companion comes first, so that whoever finds the file also finds it."""
    return list(filter(None, (companion_of(location), location)))


def checksum(location: str) -> str | None:
    """Return the checksum of a file's companion, or None if it has none."""
    companion = companion_of(location)
    return str(Checksum.of_file(companion)) if companion and files.is_file(companion) else None


def fingerprint(location: str) -> str | None:
    """Return text that changes when a file or its companion does, or None if either is missing."""
    return _joined(map(files.fingerprint, with_companion(location)))


def version(location: str) -> str | None:
    """Like `fingerprint`, but this also shows an edit that restores the file's time. A new hard link changes it."""
    found = map(store_for(location).stat, with_companion(location))
    return _joined(info.version if info else None for info in found)


def fingerprints(folder: str, locations: Iterable[str]) -> dict[str, str]:
    """Do `fingerprint` for many files under a folder, and leave out those that are missing."""
    parts = {location: with_companion(location) for location in locations}
    found = files.fingerprints(folder, (part for own in parts.values() for part in own))
    return {location: joined for location, own in parts.items() if (joined := _joined(map(found.get, own)))}


def _joined(fingerprints: Iterable[str | None]) -> str | None:
    found = [each or "" for each in fingerprints]
    return " ".join(found) if all(found) else None
