"""`store/*-status.json` holds the progress of running stages, for those who do not see their logs."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from pretrain_ops.errors import PretrainOpsError, ValidationError
from pretrain_ops.progress import Status, status_watcher
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_WRITES = 2.0
SECONDS_UNTIL_STALE = 120

Activity = Literal["build", "training"]
"""Each activity has its own file, since one run may build while an earlier one still trains."""


class _Update(Stored):
    status: Status
    updated: float
    """Seconds since the epoch."""


def read_statuses(output: Output) -> list[Status]:
    """A killed step leaves its last status behind, which then goes stale."""
    updates = []
    for activity in get_args(Activity):
        try:
            updates.append(_Update.load(_location(output, activity)))
        except (FileNotFoundError, ValidationError):
            continue  # Nothing of that kind is running.
    return [each.status for each in updates if time.time() - each.updated < SECONDS_UNTIL_STALE]


@contextmanager
def showing_status(output: Output, activity: Activity = "build") -> Iterator[None]:
    writer = _Writer(_location(output, activity))
    token = status_watcher.set(writer.write)
    try:
        yield
    finally:
        status_watcher.reset(token)
        if writer.has_written:
            files.remove(_location(output, activity))


def _location(output: Output, activity: Activity) -> str:
    return output.in_store(f"{activity}-status.json")


class _Writer:
    def __init__(self, location: str) -> None:
        self._location, self._due = location, time.monotonic() + SECONDS_BETWEEN_WRITES
        self.has_written = False

    def write(self, status: Status) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + SECONDS_BETWEEN_WRITES
        try:
            files.write_unsynced(self._location, _Update(status=status, updated=time.time()).to_json())
            self.has_written = True
        except (OSError, PretrainOpsError) as error:  # The work matters more, and names the fault if it meets it.
            logger.warning("Progress cannot be shown outside this log: %s", error)
            self._due = float("inf")
