"""Refuses a file that unpacks to far more than real text does."""

from collections.abc import Callable, Iterator

from pretrain_ops.documents import limits
from pretrain_ops.errors import InputError


class Expansion:
    """Compares what comes out of one file with what has been read of it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._excess = 0

    def took(self, size: int) -> None:
        self._excess -= limits.EXPANSION * size

    def gave(self, size: int) -> None:
        self._excess += size
        if self._excess > limits.EXPANSION_ALLOWANCE:
            raise InputError(
                f"{self._path} expands to more than the limit of {limits.EXPANSION:,} times its size, which real "
                "text never does. If you trust it, unpack it yourself and list the result in corpus.paths."
            )

    def watching(self, parts: Iterator[bytes]) -> Iterator[bytes]:
        """Output that runs ahead is held back until it is known to be allowed, since parsing it may be slow."""
        held = []
        for part in parts:
            held.append(part)
            self.gave(len(part))
            if self._excess <= 0:
                yield from held
                held.clear()
        yield from held


def counted(read: Callable[[int], bytes], count: Callable[[int], None]) -> Callable[[int], bytes]:
    def read_and_count(size: int) -> bytes:
        content = read(size)
        count(len(content))
        return content

    return read_and_count
