"""Freeing the memory that finished files take in the page cache.

A build writes many times its text. Left there, that pushes out what other programs cache, and in a virtual machine
writing to memory that was not in use can cost several times the CPU of writing to memory that was just freed.
"""

import functools
import logging
import os
import threading
from pathlib import Path
from queue import SimpleQueue

logger = logging.getLogger(__name__)

LEAST_BYTES = 8 << 20


def release_soon(path: str) -> None:
    """Release in a thread, since only what has reached the disk can be dropped. The caller must not fork later."""
    if hasattr(os, "posix_fadvise") and os.path.getsize(path) >= LEAST_BYTES:
        _queue(os.getpid()).put(path)


def release(path: str) -> None:
    try:
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    except OSError as error:
        logger.warning("%s could not be written to the disk (%s), so it is removed.", path, error.strerror)
        Path(path).unlink(missing_ok=True)


@functools.cache
def _queue(process: int) -> SimpleQueue[str]:
    """Each process has its own queue, since a fork has none of its parent's threads."""
    paths = SimpleQueue[str]()

    def serve() -> None:
        while True:
            release(paths.get())

    threading.Thread(target=serve, name="releasing the page cache", daemon=True).start()
    return paths
