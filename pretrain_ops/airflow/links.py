"""The buttons that lead from a task to its build's report and manifest, and to its job in Google's console."""

import re
from typing import Any

from airflow.sdk import BaseOperatorLink, Context

from pretrain_ops._compat.airflow_xcom import read_xcom, redact
from pretrain_ops.runners.remote.api_errors import VERTEX
from pretrain_ops.runners.remote.watch import RemoteJob
from pretrain_ops.ui.addresses import ERROR_KEY, address

_LONGEST_ERROR = 4000
# The message of a failed validation ends with this path.
_FAILURE_REPORT = re.compile(r"/failed/([0-9a-f]+)/report\.html$", re.MULTILINE)


class _Link(BaseOperatorLink):
    def point_at(self, context: Context, url: str) -> None:
        context["ti"].xcom_push(key=self.xcom_key, value=url)

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return str(read_xcom(self.xcom_key, ti_key) or "")


class ReportLink(_Link):
    name, xcom_key = "Report", "report_url"


class ManifestLink(_Link):
    name, xcom_key = "Manifest", "manifest_url"


class DataflowLink(_Link):
    """Replaces the provider's link, which appears only after the task ends and is slow to import while parsing."""

    name, xcom_key = "Dataflow Job", "dataflow_job_url"


class VertexLink(_Link):
    name, xcom_key = "Vertex AI Job", "vertex_job_url"


def link_to_build(context: Context, result: Any) -> None:
    """Link to the report and the manifest, if this task result names a build, as that of `validate_records` does."""
    if isinstance(result, dict) and "build_id" in result:
        folder = ("dags", context["ti"].dag_id, "builds", result["build_id"])
        ReportLink().point_at(context, address(*folder, "report.html"))
        ManifestLink().point_at(context, address(*folder, "manifest.json"))


def link_to_failure(context: Context, error: Exception) -> None:
    """Leave the error for the Pretraining page, with secrets masked, and link to a failed validation's report."""
    context["ti"].xcom_push(key=ERROR_KEY, value={"message": redact(str(error))[:_LONGEST_ERROR]})
    if found := _FAILURE_REPORT.search(str(error)):
        ReportLink().point_at(context, address("dags", context["ti"].dag_id, "failed", found[1], "report.html"))


def link_to_job(context: Context, job: RemoteJob) -> None:
    (VertexLink if job.service == VERTEX else DataflowLink)().point_at(context, job.url)
