"""Vertex AI's custom jobs through the provider's hook. Parsing a DAG must not import this."""

from collections.abc import Iterable, Sequence
from typing import Any

from airflow.providers.google.cloud.hooks.vertex_ai.custom_job import CustomJobHook
from airflow.sdk import Connection
from google.cloud.aiplatform_v1 import CustomJob, JobServiceClient

from pretrain_ops.airflow.connection import GoogleConnection, accounts_for
from pretrain_ops.runners.remote.watch import Region
from pretrain_ops.runners.vertex.jobs import TIMEOUT_SECONDS, Jobs, client_for


class _Hook(CustomJobHook):
    def __init__(self, conn_id: str | None, impersonation_chain: Sequence[str], region: Region) -> None:
        super().__init__(conn_id or self.default_conn_name)
        self.impersonation_chain = accounts_for(self, impersonation_chain)
        self._region = region

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        return GoogleConnection.get_connection(conn_id)

    def get_job_service_client(self, region: str | None = None) -> JobServiceClient:
        # The provider's client has no setting for the endpoint.
        return client_for(self._region, self.get_credentials)


class VertexConnection(Jobs):
    def __init__(self, conn_id: str | None, impersonation_chain: Sequence[str], region: Region) -> None:
        super().__init__(region)
        self._hook = _Hook(conn_id, impersonation_chain, region)
        self._place: dict[str, Any] = {"project_id": region.project, "region": region.name, "timeout": TIMEOUT_SECONDS}

    def _list(self, condition: str) -> Iterable[CustomJob]:
        return self._hook.list_custom_jobs(
            **self._place, filter=condition, page_size=None, page_token=None, read_mask=None
        )

    def _create(self, job: CustomJob) -> CustomJob:
        return self._hook.create_custom_job(**self._place, custom_job=job)

    def _get(self, job_id: str) -> CustomJob:
        return self._hook.get_custom_job(**self._place, custom_job=job_id)

    def _cancel(self, job_id: str) -> None:
        self._hook.cancel_custom_job(**self._place, custom_job=job_id)
