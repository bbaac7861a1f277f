"""Forked workers on this machine, each taking the next job when it is free.

The standard pools either hang when a worker dies or cannot say which job it had.
"""

import gc
import logging
import mmap
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

from pretrain_ops import progress
from pretrain_ops.errors import PretrainOpsError, RunError, explaining_os_errors
from pretrain_ops.processes import describe_exit, keep_freed_memory, unwind_on_sigterm, usable_cores, when_orphaned
from pretrain_ops.runners.jobs import Job, Result, Work
from pretrain_ops.storage.local import remove_partial_files

logger = logging.getLogger(__name__)

SECONDS_TO_CLEAN_UP = 2
SECONDS_UNTIL_STALLED = 30.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class LocalRunner:
    def __init__(self, workers: int | None = None) -> None:
        self._workers = workers or usable_cores()

    def run(self, work: Work[Result]) -> list[Result]:
        for earlier in work.before:
            self.run(earlier)
        jobs = work.jobs
        if not jobs:
            return []
        with progress.still_working(progress.LOADING):
            jobs[0].warm_up()
        waiting = iter(range(len(jobs)))
        results: dict[int, Result] = {}
        workers: list[_Worker] = []
        total, size = sum(job.count for job in jobs), sum(job.size for job in jobs)
        try:
            with progress.Progress(work.action, total, work.unit, size) as shown:
                for _ in range(min(self._workers, len(jobs))):
                    workers.append(_Worker(jobs))
                    workers[-1].give(next(waiting))
                while len(results) < len(jobs):
                    busy = [worker for worker in workers if worker.job_index is not None]
                    ready = wait([worker.connection for worker in busy], timeout=0.25)
                    for worker in busy:
                        worker.show(shown, finished=worker.connection in ready)
                        if worker.connection in ready:
                            index, results[index] = worker.collect()
                            worker.give(next(waiting, None))
        finally:
            _stop(workers)
        return [results[index] for index in range(len(jobs))]


class _Worker:
    def __init__(self, jobs: Sequence[Job[Any]]) -> None:
        # Forked, so that compiled code and the tokenizer are loaded once and shared.
        context = multiprocessing.get_context("fork")
        self.connection, far_end = context.Pipe()
        self._meter = memoryview(mmap.mmap(-1, 16)).cast("q")
        self.process = context.Process(target=_serve, args=(jobs, far_end, self._meter, os.getpid()), daemon=True)
        with _garbage_left_alone(), _stops_delayed():
            self.process.start()
        far_end.close()
        self.job_index: int | None = None
        self._jobs = jobs
        self._seen, self._moved_at, self._patience = (0, 0), 0.0, 0.0

    def show(self, shown: progress.Progress, finished: bool) -> None:
        """Pass on what the job has reported since the last call, and name it if that has long been nothing."""
        assert self.job_index is not None
        job, now = self._jobs[self.job_index], time.monotonic()
        (read, written), (read_before, written_before) = self._meter, self._seen
        self._seen = read, written
        newly_read = (job.size if finished else min(read, job.size)) - min(read_before, job.size)
        shown.advance(job.count if finished else 0, read=newly_read, written=written - written_before)
        if (read, written) != (read_before, written_before):
            self._moved_at, self._patience = now, SECONDS_UNTIL_STALLED
        elif now - self._moved_at >= self._patience and not finished:
            self._patience *= 2
            logger.warning(
                "No progress for %d seconds on %s, in process %d.", now - self._moved_at, job, self.process.pid
            )

    def give(self, job_index: int | None) -> None:
        """Send the worker a job, or None to let it end."""
        self.job_index = job_index
        self._meter[0] = self._meter[1] = 0
        self._seen, self._moved_at, self._patience = (0, 0), time.monotonic(), SECONDS_UNTIL_STALLED
        try:
            self.connection.send(job_index)
        except ConnectionError as error:
            if job_index is not None:
                raise self._death(job_index) from error

    def collect(self) -> tuple[int, Any]:
        assert self.job_index is not None
        try:
            result, error = self.connection.recv()
        except (EOFError, OSError) as broken_pipe:
            raise self._death(self.job_index) from broken_pipe
        if error:
            raise error
        return self.job_index, result

    def _death(self, job_index: int) -> RunError:
        self.process.join()
        return RunError(
            f"The worker on {self._jobs[job_index]} died: it {describe_exit(self.process.exitcode or 0)}. "
            "Run again; finished shards are kept. If memory is short, lower runner.workers or corpus.shard_mb."
        )


@contextmanager
def _garbage_left_alone() -> Iterator[None]:
    """Pause garbage collection, so that a new worker collects nothing before it reaches `_serve`."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def _stops_delayed() -> Iterator[None]:
    """Block the signals until a new worker reaches `_serve`. Python's start-up code would print their tracebacks."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(jobs: Sequence[Job[Any]], connection: Connection, meter: Any, parent_pid: int) -> None:
    # The parent's garbage is not ours to collect: a TensorFlow iterator would wait for threads that a fork lacks.
    gc.freeze()
    gc.enable()
    keep_freed_memory()
    progress.meter = meter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops us.
    unwind_on_sigterm()
    when_orphaned(parent_pid, _end_this_worker)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        _take_jobs(jobs, connection)
    finally:
        remove_partial_files()


def _take_jobs(jobs: Sequence[Job[Any]], connection: Connection) -> None:
    while (index := connection.recv()) is not None:
        try:
            with explaining_os_errors():
                connection.send((jobs[index](), None))
        except PretrainOpsError as error:
            connection.send((None, error))
        except Exception:  # noqa: BLE001 - the parent raises it
            connection.send((None, RunError(f"The worker on {jobs[index]} failed:\n{traceback.format_exc()}")))


def _end_this_worker() -> None:
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_CLEAN_UP)
    os._exit(1)


def _stop(workers: Sequence[_Worker]) -> None:
    for worker in workers:
        if worker.job_index is not None:
            worker.process.terminate()
    deadline = time.monotonic() + SECONDS_TO_CLEAN_UP
    for worker in workers:
        worker.process.join(max(0, deadline - time.monotonic()))
        worker.process.kill()
        worker.process.join()
        worker.connection.close()
