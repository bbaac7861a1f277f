"""A lock made of conditional writes, for stores that have no locks of their own."""

import itertools
import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.storage.core import CoreOperations

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3.0  # Cloud Storage takes one write a second to a name.
EXPIRY_SECONDS = 30.0


class Busy(RunError):
    """Another live run holds the lock."""


class CannotLock(InputError):
    """The store has no locks."""


def held_by_another(location: str) -> Busy:
    return Busy(f"Another run holds {location}. Wait for it to end, or stop it.")


@contextmanager
def renewed_lease(store: CoreOperations, location: str) -> Iterator[None]:
    """Take a lease, and renew it from a thread until the block ends."""
    lease, holder = _Lease(store, location), os.getpid()
    lease.take()
    done = threading.Event()
    heart = threading.Thread(target=lease.renew_until, args=(done,), daemon=True)
    heart.start()
    try:
        yield
    finally:
        if os.getpid() == holder:
            done.set()
            heart.join()
            lease.release()
    if lease.lost:
        raise Busy(f"This run's lease on {location} expired, and another run now holds it. Run again later.")


class _Lease:
    """An object that its holder keeps rewriting. Others watch its generation, so no two clocks need agree."""

    def __init__(self, store: CoreOperations, url: str) -> None:
        self._store, self._url = store, url
        self._holder, self._beats = secrets.token_hex(8), itertools.count()
        self._generation: str | None = None
        self.lost = False

    def take(self) -> None:
        seen = self._current_generation()
        if seen:
            logger.info("%s is held. Waiting up to %d seconds to see if that run is alive.", self._url, EXPIRY_SECONDS)
        deadline = time.monotonic() + EXPIRY_SECONDS
        while seen and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 3)
            before, seen = seen, self._current_generation()
            if seen and seen != before:
                raise held_by_another(self._url)
        if not self._write_over(seen):
            raise held_by_another(self._url)

    def renew_until(self, done: threading.Event) -> None:
        while not self.lost and not done.wait(HEARTBEAT_SECONDS):
            try:
                self.lost = not (self._write_over(self._generation) or self._is_still_ours())
            except PretrainOpsError as error:
                logger.warning("The lock could not be renewed: %s", error)

    def release(self) -> None:
        self.lost = self.lost or not self._is_still_ours()
        if not self.lost:
            self._store.delete(self._url, self._generation)

    def _is_still_ours(self) -> bool:
        """A heartbeat whose reply was lost has left a generation that we were not told. Its content names us."""
        current = self._current_generation()
        if current and current != self._generation:
            with suppress(FileNotFoundError):  # Another run has written or removed it in this instant.
                if self._store.read(self._url, generation=current).startswith(self._holder.encode()):
                    self._generation = current
        return current == self._generation

    def _current_generation(self) -> str | None:
        found = self._store.stat(self._url)
        return found.generation if found else None

    def _write_over(self, generation: str | None) -> bool:
        written = self._store.put_if(self._url, f"{self._holder} {next(self._beats)}\n".encode(), generation)
        self._generation = written or self._generation
        return bool(written)
