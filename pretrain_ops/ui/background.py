"""Run slow work, such as a phrase search or a read from a bucket, in a thread while the browser polls for it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

SECONDS_UNTIL_ABANDONED = 15.0
MOST_JOBS_FOR_A_SITE = 8

Result = TypeVar("Result")
Report = Callable[[int, int], None]
"""A progress callback, which takes the amount that is done and the total."""


class StillWorking(Exception):
    def __init__(self, done: int = 0, total: int = 0) -> None:
        self.done, self.total = done, total


class _Abandoned(Exception):
    """Raised inside a job to end it once no browser polls for it."""


def in_thread(work: Callable[[], Result], name: str) -> Future[Result]:
    """Run work in a daemon thread. An executor's thread would keep the server from exiting while a bucket hangs."""
    outcome = Future[Result]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - the future raises it
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome


class _Job(Generic[Result]):
    def __init__(self, work: Callable[[Report], Result]) -> None:
        self.progress, self.awaited_until = (0, 0), time.monotonic()
        self.outcome = in_thread(lambda: work(self._report), "making a page")

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self.awaited_until > SECONDS_UNTIL_ABANDONED

    def _report(self, done: int, total: int) -> None:
        self.progress = done, total
        if self.is_abandoned:
            raise _Abandoned


_jobs: dict[tuple[str, Hashable], _Job[Any]] = {}
_lock = threading.Lock()


def result_within(seconds: float, site: str, key: Hashable, work: Callable[[Report], Result]) -> Result:
    """Return the work's result, or raise `StillWorking`. A later call with the same key waits for the same work.

    A result is forgotten once it has been returned, so nothing shows that has since been purged.
    """
    with _lock:
        for other in [other for other, job in _jobs.items() if job.is_abandoned and job.outcome.done()]:
            del _jobs[other]
        if (site, key) not in _jobs:
            if (
                sum(other == site and not job.outcome.done() for (other, _), job in _jobs.items())
                >= MOST_JOBS_FOR_A_SITE
            ):
                raise StillWorking
            _jobs[site, key] = _Job(work)
        job: _Job[Result] = _jobs[site, key]
        job.awaited_until = time.monotonic() + seconds
    if not wait([job.outcome], seconds).done:
        raise StillWorking(*job.progress)
    with _lock:
        _jobs.pop((site, key), None)
    try:
        return job.outcome.result()
    except _Abandoned:  # It ended just as the browser came back, whose next request starts it again.
        raise StillWorking from None
