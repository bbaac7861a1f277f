"""What all targets share."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    seeds: list[bytes]
    check: Callable[[bytes], str | None]
    """May name its outcome, from a small set. That stands in for coverage, which compiled code does not give."""


def rewrite(path: Path, content: bytes) -> None:
    path.unlink(missing_ok=True)  # Ext4 sends a file that is truncated and written again to the disk at once.
    path.write_bytes(content)


def texts_of(data: bytes, pieces: Sequence[str]) -> list[str]:
    """A byte of 255 separates texts. After an odd first byte, each byte stands for a piece that the code looks for."""
    parts = data[1:].split(b"\xff")
    if sum(data[:1]) % 2:
        return ["".join(pieces[byte % len(pieces)] for byte in part[:200]) for part in parts]
    return [part.decode(errors="ignore") for part in parts]


def outcome_of(error: Exception) -> str:
    """Return a message without its numbers and values. It must be fit to print and to store."""
    return re.sub(r"'.*'|0x\w+|-?\d[\d,.]*", "N", str(error).encode().decode())
