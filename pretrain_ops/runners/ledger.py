"""The files in the output's store through which a launcher and its workers talk.

A pipeline's size is limited and it returns nothing, so it carries only spans (byte ranges) of a stored list of jobs.
The files are JSON, not pickles, so that write access to the bucket does not let anyone run code in the launcher.
"""

import itertools
import logging
from collections.abc import Sequence
from typing import Any, get_type_hints

from pretrain_ops.errors import PretrainOpsError, ValidationError
from pretrain_ops.runners.failure import Failure
from pretrain_ops.runners.jobs import Job, Result
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)

MOST_SPANS = 50_000
"""At about 20 bytes each, these take a tenth of the 10 MB that Dataflow allows for a job's graph."""

Span = tuple[int, int]


class Entry(Stored):
    key: str
    job: dict[str, Any]


class Ledger(Stored):
    folder: str
    """The folder of one step's job lists and failures."""
    results: str
    """The folder of the jobs' results, which steps may share."""

    @property
    def stop_marker(self) -> str:
        """A launcher that is stopped leaves this file, since it may not live until its job can be cancelled."""
        return files.join(self.folder, "stopped")

    def write_list(self, jobs: Sequence[tuple[str, Job[Any]]]) -> tuple[str, list[Span]]:
        """Store the jobs, and return the list's location and its spans. Up to `MOST_SPANS` jobs get a span each."""
        entries = (Entry(key=key, job=job.model_dump(mode="json")) for key, job in jobs)
        lines = [entry.model_dump_json().encode() + b"\n" for entry in entries]
        content = b"".join(lines)
        location = files.join(self.folder, f"{key_of_bytes(content)}.jsonl")
        files.write_bytes(location, content)
        starts = list(itertools.accumulate(map(len, lines), initial=0))[: len(lines) : -(-len(lines) // MOST_SPANS)]
        return location, list(itertools.pairwise([*starts, len(content)]))

    def put_result(self, key: str, result: Stored) -> None:
        files.write_bytes(files.join(self.results, f"{key}.json"), result.model_dump_json().encode())

    def find_results(self, jobs: Sequence[tuple[str, Job[Result]]]) -> dict[str, Result]:
        # The folder is listed once, since a request for each missing result of a large corpus would take minutes.
        listed = set(files.list_names(self.results)) if jobs else set()
        jobs = [(key, job) for key, job in jobs if f"{key}.json" in listed]
        found = files.concurrently(lambda each: self._find_result(*each), jobs, self.results)
        return {key: result for (key, _), result in zip(jobs, found, strict=True) if result is not None}

    def _find_result(self, key: str, job: Job[Result]) -> Result | None:
        kind: type[Result] = get_type_hints(type(job).__call__)["return"]
        try:
            result = kind.load(files.join(self.results, f"{key}.json"))
        except (FileNotFoundError, ValidationError):  # The job of a damaged result simply runs again.
            return None
        return result if job.still_holds(result) else None

    def put_failure(self, key: str, error: PretrainOpsError) -> None:
        files.write_bytes(self._failure_path(key), Failure.of(error).to_json())

    def first_failure(self, keys: Sequence[str]) -> Failure | None:
        failed = set(self._failed_keys())
        return next((Failure.load(self._failure_path(key)) for key in keys if key in failed), None)

    def lasting_failure(self) -> Failure | None:
        """Find a failure that no retry would fix. Its job may have another key now, if the rest was regrouped."""
        failures = (Failure.load(self._failure_path(key)) for key in self._failed_keys())
        return next((failure for failure in failures if not failure.retryable), None)

    def forget_failures(self) -> None:
        files.concurrently(files.remove, map(self._failure_path, self._failed_keys()), self.folder)

    def remove(self) -> None:
        try:
            store_for(self.folder).remove_folder(self.folder)
        except OSError as error:  # A cluster's workers may have written as another user. The results are safe.
            logger.warning("%s could not be removed: %s", self.folder, error)

    def _failed_keys(self) -> list[str]:
        return [name.removesuffix(".json") for name in files.list_names(files.join(self.folder, "failures"))]

    def _failure_path(self, key: str) -> str:
        return files.join(self.folder, "failures", f"{key}.json")


def read_entries(location: str, span: Span) -> list[Entry]:
    return [Entry.model_validate_json(line) for line in files.read_bytes(location, *span).splitlines()]


def job_key(job: Job[Any], code_key: str) -> str:
    """Return a hash of everything that decides the job's result."""
    return key_of([code_key, type(job).__name__, job.model_dump(mode="json"), job.input_fingerprint()])
