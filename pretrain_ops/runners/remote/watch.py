"""Poll one Dataflow or Vertex AI job until it ends, or cancel it.

The CLI, the operator and the trigger differ only in the `Service` that they pass.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.progress import describe_counters
from pretrain_ops.runners.remote.api_errors import DATAFLOW, VERTEX, Unavailable, with_retries
from pretrain_ops.storage import files
from pretrain_ops.store.stored import Stored

DONE = "JOB_STATE_DONE"
CANCELLING = "JOB_STATE_CANCELLING"
_ENDED_ON_VERTEX = ("JOB_STATE_SUCCEEDED", "JOB_STATE_PARTIALLY_SUCCEEDED", "JOB_STATE_EXPIRED")
ENDED = frozenset(
    {DONE, "JOB_STATE_FAILED", "JOB_STATE_CANCELLED", "JOB_STATE_UPDATED", "JOB_STATE_DRAINED", *_ENDED_ON_VERTEX}
)
"""Any other state may change: STOPPED means that the job has not started yet."""

MOST_SECONDS_UNAVAILABLE = 30 * 60
_SECONDS_BETWEEN_REPORTS = 60
_CONSOLE_PAGES = {DATAFLOW: "dataflow/jobs/{region}/{id}", VERTEX: "vertex-ai/locations/{region}/training/{id}/cpu"}
_LEVELS = {"JOB_MESSAGE_WARNING": logging.WARNING, "JOB_MESSAGE_ERROR": logging.ERROR}


class Region(Stored):
    project: str
    name: str
    endpoint: str | None
    anonymous: bool


class RemoteJob(Stored):
    region: Region
    id: str
    service: str = DATAFLOW
    stop_marker: str | None = None
    """The job's workers do nothing more once this file exists."""

    @property
    def url(self) -> str:
        page = _CONSOLE_PAGES[self.service].format(region=self.region.name, id=self.id)
        return f"https://console.cloud.google.com/{page}?project={self.region.project}"


class Service(Protocol):
    """Answers are in the JSON of Dataflow's REST API, and errors are from `error_for`."""

    def state(self, job_id: str) -> str: ...

    def messages(self, job_id: str) -> list[dict[str, Any]]: ...

    def metrics(self, job_id: str) -> list[dict[str, Any]]: ...

    def cancel(self, job_id: str) -> None:
        """Cancel the job, unless it has ended."""


class Watch:
    def __init__(
        self,
        job: RemoteJob,
        service: Service,
        log: Callable[[int, str], object],
        write: Callable[[str, bytes], object] = files.write_bytes,
    ) -> None:
        self._job, self._service, self._log, self._write = job, service, log, write
        self._state: str | None = None
        self._said: set[str] = set()
        self._answered_at = self._reported_at = time.monotonic()

    def has_ended(self) -> bool:
        """Poll the job once, and log what has changed."""
        try:
            state = self._service.state(self._job.id)
        except Unavailable as error:
            if time.monotonic() - self._answered_at > MOST_SECONDS_UNAVAILABLE:
                raise RunError(
                    f"{error}\nThe job may still be running, and a retry rejoins it: {self._job.url}"
                ) from error
            self._log(logging.WARNING, f"{error}; trying again")
            return False
        except InputError as error:
            raise InputError(
                f"{error}\nThe job may still be running, and a new try rejoins it: {self._job.url}"
            ) from error
        self._answered_at = time.monotonic()
        if state != self._state:
            self._state = state
            self._log(logging.INFO, f"{self._job.service} job {self._job.id} is {describe_state(state)}")
        if state in ENDED or self._answered_at - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._reported_at = self._answered_at
            self._report(with_messages=state not in ENDED)
        return state in ENDED

    def cancel(self) -> None:
        """Cancel the job, and write its stop marker in parallel.

        Cancelling may take a minute, but Airflow gives a killed task only five seconds.
        """
        marking = threading.Thread(target=self._leave_stop_marker, daemon=True)
        marking.start()
        self._log(logging.INFO, f"Cancelling {self._job.service} job {self._job.id}")
        try:
            with_retries(lambda: self._service.cancel(self._job.id), tries=9, job_exists=True)
        except PretrainOpsError as error:
            self._log(logging.ERROR, f"{error}\nThe job may still be running. Cancel it at {self._job.url}")
        else:
            self._log(logging.INFO, f"Cancelled {self._job.service} job {self._job.id}")
        marking.join()

    def _leave_stop_marker(self) -> None:
        try:
            if self._job.stop_marker:
                self._write(self._job.stop_marker, b"\n")
        except PretrainOpsError as error:
            self._log(logging.WARNING, f"The job's workers could not be told to stop. {error}")

    def _report(self, with_messages: bool) -> None:
        """Log the job's counters and new messages. The caller puts an ended job's messages in its error instead."""
        try:
            if counters := _counters(self._service.metrics(self._job.id)):
                self._say_once(logging.INFO, f"Dataflow counted {describe_counters(counters)}")
            for level, text in warnings_and_errors(self._service.messages(self._job.id) if with_messages else []):
                self._say_once(level, f"Dataflow: {text}")
        except PretrainOpsError as error:
            self._say_once(logging.WARNING, f"The job's counters and messages cannot be shown. {error}")

    def _say_once(self, level: int, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._log(level, line)


def describe_state(state: str) -> str:
    return state.removeprefix("JOB_STATE_").replace("_", " ").lower()


def warnings_and_errors(messages: list[dict[str, Any]]) -> list[tuple[int, str]]:
    """Return the distinct warnings and errors among a job's messages, with their logging levels."""
    found = ((_LEVELS.get(each.get("messageImportance", "")), each.get("messageText", "")) for each in messages)
    return list(dict.fromkeys((level, text.strip()) for level, text in found if level))


def _counters(metrics: list[dict[str, Any]]) -> Counter[str]:
    """Sum our committed counters. Dataflow also lists a tentative value, which includes attempts that may fail."""
    counters = Counter[str]()
    for metric in metrics:
        context = metric.get("name", {}).get("context", {})
        if context.get("namespace") == "pretrain_ops" and context.get("tentative") != "true" and "scalar" in metric:
            counters[metric["name"]["name"]] += int(metric["scalar"])
    return counters
