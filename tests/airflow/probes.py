"""Run inside Airflow, by `AirflowHome.call`. They give plain values, which pytest's process can read."""

import asyncio
from pathlib import Path
from unittest import mock

from airflow import plugins_manager
from airflow.configuration import conf
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.base import TimeRestriction

from pretrain_ops.airflow import make_dag, recipe_params
from pretrain_ops.airflow.credentials import credentials_for
from pretrain_ops.airflow.params import apply_params
from pretrain_ops.airflow.stage_process import StageProcess
from pretrain_ops.airflow.trigger import RemoteJobTrigger
from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.spec import load_spec


def parse_dags_folder():
    """The ids of the DAGs, and the import errors by file name."""
    bag = DagBag(conf.get("core", "dags_folder"))
    return sorted(bag.dags), {Path(path).name: error for path, error in bag.import_errors.items()}


def describe_dag(spec_path):
    """The DAG as the scheduler and the UI get it."""
    dag = DagSerialization.from_dict(DagSerialization.to_dict(make_dag(spec_path)))
    restriction = TimeRestriction(dag.start_date, None, dag.catchup)
    next_run = dag.timetable.next_dagrun_info(last_automated_data_interval=None, restriction=restriction)
    return {
        "dag_id": dag.dag_id,
        "docs": {"": dag.doc_md} | {task.task_id: task.doc_md for task in dag.tasks},
        "tags": set(dag.tags),
        "catchup": dag.catchup,
        "max_active_runs": dag.max_active_runs,
        "next_run": next_run and next_run.run_after.isoformat(),
        "params": {name: dag.params.get_param(name).dump() for name in dag.params},
        "tasks": {task.task_id: _describe_task(task) for task in dag.tasks},
    }


def _describe_task(task):
    return {
        "upstream": sorted(task.upstream_task_ids),
        "retries": task.retries,
        "delay": task.retry_delay.total_seconds(),
        "backoff": task.retry_exponential_backoff,
        "max_delay": task.max_retry_delay.total_seconds(),
        "timeout": task.execution_timeout and task.execution_timeout.total_seconds(),
        "queue": task.queue,
        "pool": task.pool,
    }


def run_after_stop(request):
    """The error of a step that was told to stop before it started."""
    process = StageProcess("build_sdist")
    process.stop()
    try:
        return process.run(request, print)
    except RunError as error:
        return str(error)


def run_trigger(runner, job_id, deadline):
    """The event of a trigger that has gone through its serialised form."""
    region = {
        "project": runner["project"],
        "name": runner["region"],
        "endpoint": runner["options"][2],
        "anonymous": True,
    }
    _, arguments = RemoteJobTrigger({"job": {"region": region, "id": job_id}}, None, [], 0.01, deadline).serialize()

    async def events():
        return [event.payload async for event in RemoteJobTrigger(**arguments).run()]

    (event,) = asyncio.run(events())
    return event


def connection_environment(conn_id, impersonation_chain):
    """What is in the key file that a step would get, and its variables."""
    from pretrain_ops.airflow.connection import GoogleConnection

    with GoogleConnection(conn_id, impersonation_chain).as_environment() as variables:
        return Path(variables["GOOGLE_APPLICATION_CREDENTIALS"]).read_text(), variables


def with_params(spec_path, params):
    """The spec that a run with these gets, or None for the spec's own; or the error."""
    spec = load_spec(spec_path)
    try:
        changed = apply_params(spec, params, [*recipe_params(spec), "reason"])
    except InputError as error:
        return str(error)
    return None if changed is spec else changed.model_dump(mode="json")


def plugins_without_entry_points(folder):
    """The names of the plugins that Airflow loads from a folder, and its errors."""
    with mock.patch("importlib.metadata.distributions", return_value=[]):
        plugins, errors = plugins_manager._load_plugins_from_plugin_directory(plugins_folder=str(folder))
    return [plugin.name for plugin in plugins], errors


def accounts_of_the_hooks():
    """The accounts that the hooks for Dataflow and for Vertex AI act as."""
    from google.oauth2.credentials import Credentials

    from pretrain_ops.airflow.connection import GoogleConnection
    from pretrain_ops.airflow.vertex import _Hook

    with mock.patch("google.auth.default", return_value=(Credentials("token"), "project")):
        hooks = [GoogleConnection(None, []), _Hook(None, [], None)]
        return [getattr(hook.get_credentials(), "service_account_email", None) for hook in hooks]


def is_token_failure_retried(reply):
    """Whether a task that follows a Dataflow job takes this reply of the token service for a brief failure."""
    from pretrain_ops.airflow.connection import GoogleConnection
    from pretrain_ops.runners.remote.watch import Region
    from tests.gcs.token_failures import token_failure

    connection = GoogleConnection(None, [], Region(project="p", name="r1", endpoint=None, anonymous=True))
    with mock.patch.object(connection, "get_credentials", side_effect=token_failure(*reply)):
        try:
            return connection.state("job")
        except PretrainOpsError as error:
            return error.retryable


def sources_found(*spec_paths):
    """For each spec's split, which of all the specs' curation tasks upstream it takes its result from."""
    from airflow.sdk import DAG

    from pretrain_ops.airflow import CurateCorpusOperator, SplitCorpusOperator

    with DAG("several"):
        curations = [CurateCorpusOperator(task_id=f"curate_{at}", spec=path) for at, path in enumerate(spec_paths)]
        splits = [SplitCorpusOperator(task_id=f"split_{at}", spec=path) for at, path in enumerate(spec_paths)]
        for split in splits:
            curations >> split
    return [split._find_task(CurateCorpusOperator.stage).task_id for split in splits]


def variables_of_task(spec_path):
    with credentials_for(load_spec(spec_path)) as credentials:
        return credentials.variables
