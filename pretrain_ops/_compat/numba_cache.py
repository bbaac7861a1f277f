"""Numba's cache on disk, made quicker to load and safe against damaged files."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numba
import xxhash
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_CHECKSUM_BYTES = 8


def cache_in(folder: Path, dispatcher: Any) -> None:
    """Have a compiled function keep its machine code in this folder."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher._cache = _KernelCache(dispatcher.py_func)
    finally:
        numba.config.CACHE_DIR = users_folder


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba adds the source's path to the folder. Ours is named for the source's content, so installs can share it.
        self._cache_path = numba.config.CACHE_DIR
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Load a kernel without the compiler. Numba's own method first loads that and SciPy, which is slow."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each file ends with a checksum, since damaged machine code would still load, and then crash or miscompute.

    A file that fails the check counts as missing, so Numba compiles the kernel and writes the file again.
    """

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[IO[bytes]]:
        content = io.BytesIO()
        yield content
        with super()._open_for_write(filepath) as file:
            file.write(content.getvalue() + xxhash.xxh3_64_digest(content.getvalue()))


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return xxhash.xxh3_64_digest(content[:-_CHECKSUM_BYTES]) == content[-_CHECKSUM_BYTES:]
