"""Dataflow's API, through the client that comes with Beam."""

from typing import Any

from google.auth.credentials import AnonymousCredentials
from google.cloud import dataflow_v1beta3 as dataflow
from google.protobuf.json_format import MessageToDict

from pretrain_ops.runners.remote.api_errors import DATAFLOW, explained
from pretrain_ops.runners.remote.watch import CANCELLING, ENDED, Region
from pretrain_ops.storage import google

_TIMEOUT_SECONDS = 60


class Api:
    def __init__(self, region: Region) -> None:
        anonymous = AnonymousCredentials()  # type: ignore[no-untyped-call]
        client: dict[str, Any] = {
            "credentials": anonymous if region.anonymous else google.credentials(),
            "client_options": {"api_endpoint": region.endpoint} if region.endpoint else None,
            "transport": "rest",  # gRPC's threads would not survive the local runner's fork.
        }
        self._jobs = dataflow.JobsV1Beta3Client(**client)
        self._messages = dataflow.MessagesV1Beta3Client(**client)
        self._metrics = dataflow.MetricsV1Beta3Client(**client)
        self._place = {"project_id": region.project, "location": region.name}

    def state(self, job_id: str) -> str:
        with explained(DATAFLOW):
            return _state(self._jobs.get_job({**self._place, "job_id": job_id}, timeout=_TIMEOUT_SECONDS))

    def active_job(self, name: str) -> str | None:
        """Return the id of the one job with exactly this name that has not ended."""
        request = {**self._place, "filter": dataflow.ListJobsRequest.Filter.ACTIVE}
        with explained(DATAFLOW):
            jobs = self._jobs.list_jobs(request, timeout=_TIMEOUT_SECONDS)
            return next((job.id for job in jobs if job.name == name and _state(job) not in ENDED), None)

    def messages(self, job_id: str) -> list[dict[str, Any]]:
        request = {**self._place, "job_id": job_id, "minimum_importance": "JOB_MESSAGE_WARNING"}
        with explained(DATAFLOW):
            return [_json(each) for each in self._messages.list_job_messages(request, timeout=_TIMEOUT_SECONDS)]

    def metrics(self, job_id: str) -> list[dict[str, Any]]:
        with explained(DATAFLOW):
            found = self._metrics.get_job_metrics({**self._place, "job_id": job_id}, timeout=_TIMEOUT_SECONDS)
        return [_json(each) for each in found.metrics]

    def cancel(self, job_id: str) -> None:
        if self.state(job_id) not in (*ENDED, CANCELLING):
            request = {**self._place, "job_id": job_id, "job": {"requested_state": "JOB_STATE_CANCELLED"}}
            with explained(DATAFLOW):
                self._jobs.update_job(request, timeout=_TIMEOUT_SECONDS)


def _json(message: Any) -> dict[str, Any]:
    return MessageToDict(type(message).pb(message))


def _state(job: dataflow.Job) -> str:
    return str(_json(job).get("currentState", "JOB_STATE_UNKNOWN"))
