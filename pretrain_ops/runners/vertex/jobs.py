"""Vertex AI's custom jobs, through Google's client. That is slow to import, so DAG parsing must avoid this module."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from google.auth.credentials import AnonymousCredentials, Credentials
from google.cloud.aiplatform_v1 import AcceleratorType, CustomJob, JobServiceClient

from pretrain_ops.errors import InputError
from pretrain_ops.runners.remote.api_errors import VERTEX, explained, with_retries
from pretrain_ops.runners.remote.supervision import Pending
from pretrain_ops.runners.remote.watch import CANCELLING, ENDED, Region, RemoteJob
from pretrain_ops.runners.vertex.submission import Submission
from pretrain_ops.storage import google

TIMEOUT_SECONDS = 60
_DEFAULT_TIME_LIMIT = timedelta(days=7)


def client_for(region: Region, credentials: Callable[[], Credentials]) -> JobServiceClient:
    return JobServiceClient(
        credentials=AnonymousCredentials() if region.anonymous else credentials(),  # type: ignore[no-untyped-call]
        client_options={"api_endpoint": region.endpoint or f"{region.name}-aiplatform.googleapis.com"},
        transport="rest",
    )


def check_accelerator(name: str) -> None:
    known = [each for each in AcceleratorType.__members__ if each.startswith("NVIDIA")]
    if name not in known:
        raise InputError(f"training.accelerator_type: '{name}' is unknown; the known ones are {', '.join(known)}")


class Jobs:
    """A `watch.Service` that can also start a job. Airflow's subclass makes the requests through a hook."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self._parent = f"projects/{region.project}/locations/{region.name}"

    def start(self, submission: Submission, log: Callable[[int, str], object]) -> Pending:
        """Rejoin the job with this name that has not ended, or else create one."""

        # Both requests are retried together, since a request whose reply was lost may have created the job.
        def find_or_create() -> tuple[str, CustomJob]:
            with explained(VERTEX):
                for job in self._list(f'display_name="{submission.name}"'):
                    if job.state.name not in ENDED:
                        return "Rejoining", job
                return "Submitted", self._create(CustomJob(submission.custom_job))

        verb, found = with_retries(find_or_create)
        job = RemoteJob(region=self.region, id=found.name.rpartition("/")[2], service=VERTEX)
        log(logging.INFO, f"{verb} Vertex AI job {submission.name} ({job.id}): {job.url}")
        return Pending(job=job, size=1, is_verdict=found.state.name != CANCELLING)

    def state(self, job_id: str) -> str:
        with explained(VERTEX):
            return str(self._get(job_id).state.name)

    def error(self, job_id: str) -> str:
        with explained(VERTEX):
            return str(self._get(job_id).error.message)

    def was_cancelled_on_purpose(self, job_id: str) -> bool:
        """Tell a user's cancel from the time limit's. Both give the same state, so the job's duration decides."""
        with explained(VERTEX):
            job: Any = self._get(job_id)  # Its times are datetimes, though they are annotated as messages.
        limit = job.job_spec.scheduling.timeout or _DEFAULT_TIME_LIMIT
        has_run_its_time = job.start_time and job.end_time and job.end_time - job.start_time > limit * 0.99
        return job.state.name == "JOB_STATE_CANCELLED" and not has_run_its_time

    def messages(self, job_id: str) -> list[dict[str, Any]]:
        """Return nothing, since a job's output goes to Cloud Logging."""
        return []

    def metrics(self, job_id: str) -> list[dict[str, Any]]:
        """Return nothing, since a job's metrics go to `model_dir`."""
        return []

    def cancel(self, job_id: str) -> None:
        if self.state(job_id) not in (*ENDED, CANCELLING):
            with explained(VERTEX):
                self._cancel(job_id)

    def _client(self) -> JobServiceClient:
        return client_for(self.region, google.credentials)

    def _list(self, condition: str) -> Iterable[CustomJob]:
        return self._client().list_custom_jobs({"parent": self._parent, "filter": condition}, timeout=TIMEOUT_SECONDS)

    def _create(self, job: CustomJob) -> CustomJob:
        return self._client().create_custom_job(parent=self._parent, custom_job=job, timeout=TIMEOUT_SECONDS)

    def _get(self, job_id: str) -> CustomJob:
        return self._client().get_custom_job(name=f"{self._parent}/customJobs/{job_id}", timeout=TIMEOUT_SECONDS)

    def _cancel(self, job_id: str) -> None:
        self._client().cancel_custom_job(name=f"{self._parent}/customJobs/{job_id}", timeout=TIMEOUT_SECONDS)
