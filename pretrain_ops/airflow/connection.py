"""A Google Cloud connection, which gives a stage's process its credentials and polls its Dataflow job.

This imports Google's clients, so parsing a DAG must not import it.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPException
from typing import Any

import httplib2
from airflow.providers.google.cloud.hooks.dataflow import DataflowHook, DataflowJobStatus
from airflow.providers.google.common.hooks.base_google import GoogleBaseHook, get_field
from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException
from google.api_core.client_options import ClientOptions
from google.auth.credentials import AnonymousCredentials, Credentials
from google.cloud.storage import Blob
from googleapiclient.errors import HttpError

from pretrain_ops.errors import InputError
from pretrain_ops.runners.remote.api_errors import DATAFLOW, error_for, explained
from pretrain_ops.runners.remote.watch import CANCELLING, ENDED, Region
from pretrain_ops.storage import google
from pretrain_ops.storage.gcs_client import client_with, requesting


def accounts_for(hook: GoogleBaseHook, of_spec: Sequence[str]) -> list[str] | None:
    """Return the impersonation chain: the spec's, or else the connection's, or else the environment's."""
    chain = of_spec or get_field(hook.extras, "impersonation_chain") or os.environ.get(google.IMPERSONATE, "")
    return [each.strip() for each in (chain.split(",") if isinstance(chain, str) else chain) if each.strip()] or None


class GoogleConnection(DataflowHook):
    """A hook that also serves as a `watch.Service` if it is given a region."""

    def __init__(self, conn_id: str | None, impersonation_chain: Sequence[str], region: Region | None = None) -> None:
        self._region = region
        super().__init__(gcp_conn_id=conn_id or self.default_conn_name)
        self.impersonation_chain = accounts_for(self, impersonation_chain)

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        try:
            return super().get_connection(conn_id)
        except AirflowNotFoundException:
            if conn_id == cls.default_conn_name:  # Application default credentials, as from the command line.
                return Connection(conn_id=conn_id, conn_type=cls.conn_type)
            raise InputError(
                f"runner.gcp_conn_id: Airflow has no connection '{conn_id}'. Add it under Admin > Connections."
            ) from None

    @property
    def is_anonymous(self) -> bool:
        return bool(get_field(self.extras, "is_anonymous"))

    @contextmanager
    def as_environment(self) -> Iterator[dict[str, str]]:
        """Yield the environment variables that give another process this connection's credentials."""
        for field in ("key_secret_name", "idp_issuer_url"):
            if get_field(self.extras, field):
                raise InputError(
                    f"The connection '{self.gcp_conn_id}' signs in with {field}, which pretrain-ops does not support. "
                    "Give it a key file, a key's JSON or a credential configuration, or use impersonation."
                )
        with ExitStack() as stack:
            key_file = stack.enter_context(self.provide_gcp_credential_file_as_context())
            configuration = get_field(self.extras, "credential_config_file")
            if not key_file and isinstance(configuration, str) and os.path.exists(configuration):
                key_file = configuration
            elif not key_file and configuration:
                file = stack.enter_context(tempfile.NamedTemporaryFile("w"))
                file.write(configuration if isinstance(configuration, str) else json.dumps(configuration))
                file.flush()
                key_file = file.name
            variables = {
                google.KEY_FILE: key_file,
                google.IMPERSONATE: ",".join(self.impersonation_chain or ()),
                "GOOGLE_CLOUD_QUOTA_PROJECT": get_field(self.extras, "quota_project_id"),
            }
            yield {name: value for name, value in variables.items() if value}

    def get_client_options(self, api_endpoint_override: str | None = None) -> ClientOptions:
        endpoint = self._region and self._region.endpoint
        if endpoint:  # The provider's hooks know nothing of Beam's --dataflow_endpoint.
            return ClientOptions(api_endpoint=f"{endpoint}/" if "://" in endpoint else f"https://{endpoint}/")
        return super().get_client_options(api_endpoint_override)

    def get_credentials(self) -> Credentials:
        if self._region and self._region.anonymous:
            return AnonymousCredentials()  # type: ignore[no-untyped-call]
        return super().get_credentials()

    def state(self, job_id: str) -> str:
        with self._requesting(job_id) as job:
            return str(self.get_job(**job).get("currentState", DataflowJobStatus.JOB_STATE_UNKNOWN))

    def messages(self, job_id: str) -> list[dict[str, Any]]:
        with self._requesting(job_id) as job:
            return list(self.fetch_job_messages_by_id(**job))

    def metrics(self, job_id: str) -> list[dict[str, Any]]:
        with self._requesting(job_id) as job:
            return list(self.fetch_job_metrics_by_id(**job).get("metrics", []))

    def cancel(self, job_id: str) -> None:
        # The hook's own `cancel_job` fails on a job that is so new that it has no state.
        if self.state(job_id) not in (*ENDED, CANCELLING):
            with self._requesting(job_id) as job:
                jobs = self.get_conn().projects().locations().jobs()
                body = {"requestedState": DataflowJobStatus.JOB_STATE_CANCELLED}
                jobs.update(projectId=job["project_id"], location=job["location"], jobId=job_id, body=body).execute()

    def write_object(self, url: str, content: bytes) -> None:
        """Write as this connection's account. `storage.files` would use the credentials of Airflow's own process."""
        with requesting("write", url) as retry:
            blob = Blob.from_uri(url.replace("gcs://", "gs://", 1), client_with(self.get_credentials()))
            blob.upload_from_string(content, retry=retry)

    @property
    def num_retries(self) -> int:
        return 0  # `Watch` does the retrying, since the client's own retries would delay a kill.

    @contextmanager
    def _requesting(self, job_id: str) -> Iterator[dict[str, Any]]:
        assert self._region is not None
        try:
            with explained(DATAFLOW):
                yield {"job_id": job_id, "project_id": self._region.project, "location": self._region.name}
        except HttpError as error:
            raise error_for(error.status_code, f"{error.status_code} {error.reason}") from error
        except (httplib2.HttpLib2Error, HTTPException) as error:
            raise error_for(None, error) from error
