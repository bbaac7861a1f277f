"""The operators on the Dataflow stand-in."""

import json
import re
import signal

import pytest

from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.spec import load_spec
from tests.airflow.airflow_home import PATIENCE_SECONDS, is_alive, wait_until
from tests.airflow.services import final_state, services, task_logs
from tests.airflow.workspace import Workspace
from tests.dataflow.conftest import dataflow, worker_images  # noqa: F401

RUN_ID = "manual__2026-01-01T00:00:00+00:00"


@pytest.fixture
def stand_in(dataflow):  # noqa: F811
    dataflow.clean_workers = False
    return dataflow


@pytest.fixture
def ready_to_generate(home, workspace, gcs, stand_in):
    """Gives a function that writes the spec, with further settings of the runner."""

    def prepare(**settings):
        path = workspace.write_spec(output=gcs.url("out"), runner=stand_in.runner(**settings))
        for task_id in ("prepare_tokenizer", "split_corpus"):
            run_task(task_id, load_spec(path), "last")

    with home.with_variables(gcs.environment):
        yield prepare


def while_it_runs(command, condition):
    wait_until(lambda: condition() or command.done())
    assert not command.done(), command.result().output
    return condition()


def test_a_kill_cancels_that_job_once_and_no_other(home, workspace, stand_in, ready_to_generate):
    ready_to_generate()
    stand_in.may_run.clear()
    command = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    while_it_runs(command, lambda: stand_in.seen("get"))
    (ours,) = stand_in.jobs
    neighbour = stand_in.add_job(f"{ours.name}-2")
    stand_in.replies = [404, None] * 50  # As for a job that has only just been made.

    home.loaded_process.send_signal(signal.SIGTERM)

    assert "generate_tfrecords was stopped" in command.result(PATIENCE_SECONDS).output
    assert (stand_in.seen("cancel"), neighbour.state) == ([f"cancel {ours.id}"], "RUNNING")


@pytest.mark.system
def test_a_kill_before_the_task_knows_its_job_cancels_it_too(home, workspace, stand_in, ready_to_generate):
    ready_to_generate()
    stand_in.may_run.clear()
    stand_in.may_reply.clear()
    command = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    (job,) = while_it_runs(command, lambda: stand_in.jobs)

    home.loaded_process.send_signal(signal.SIGTERM)

    assert "generate_tfrecords was stopped" in command.result(PATIENCE_SECONDS).output
    assert stand_in.seen("cancel") == [f"cancel {job.id}"]


@pytest.mark.system
def test_a_task_killed_just_after_submitting_is_retried_with_no_second_job(
    home, workspace, stand_in, ready_to_generate
):
    ready_to_generate()
    stand_in.may_run.clear()
    stand_in.may_reply.clear()
    task, log = home.start("tasks", "test", workspace.dag_id, "generate_tfrecords")
    wait_until(lambda: stand_in.jobs or task.poll() is not None)
    assert stand_in.jobs, log.read_text()
    family = task.children(recursive=True)
    task.kill()
    wait_until(lambda: not any(map(is_alive, family)))

    stand_in.replies = ["RUNNING", "RUNNING", 503, 503]
    retry = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    while_it_runs(retry, lambda: not stand_in.replies)
    stand_in.may_run.set()
    output = retry.result(PATIENCE_SECONDS).output

    assert ("Rejoining" in output, "asking again" in output, "Task failed" in output) == (True, True, False), output
    assert (len(stand_in.seen("create")), stand_in.seen("cancel"), stand_in.jobs[0].state) == (1, [], "DONE")


@pytest.mark.system
def test_a_workers_error_reaches_the_log(home, workspace, stand_in, ready_to_generate):
    ready_to_generate()
    stand_in.clean_workers, stand_in.withhold_sdist = True, True

    output = home.cli("tasks", "test", workspace.dag_id, "generate_tfrecords").output

    assert "No module named 'pretrain_ops'" in output
    assert len(stand_in.jobs) == 1


@pytest.mark.system
def test_a_new_try_waits_for_a_cancelled_job_to_end_and_then_submits(home, workspace, stand_in, ready_to_generate):
    ready_to_generate()
    stand_in.may_run.clear()
    stand_in.cancelled_state = "CANCELLING"
    command = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    while_it_runs(command, lambda: stand_in.seen("get"))
    home.loaded_process.send_signal(signal.SIGTERM)
    command.result(PATIENCE_SECONDS)
    stand_in.requests.clear()

    retry = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    while_it_runs(retry, lambda: len(stand_in.seen("get")) > 2)
    stand_in.jobs[0].state = "CANCELLED"
    stand_in.may_run.set()

    assert "Task failed" not in retry.result(PATIENCE_SECONDS).output
    assert [job.state for job in stand_in.jobs] == ["CANCELLED", "DONE"]


def test_a_deferred_tasks_timeout_cancels_its_job(home, stand_in):
    job = stand_in.add_job("pretrain-slow")

    event = home.call("tests.airflow.probes:run_trigger", stand_in.runner(), job.id, 1.0)

    assert ("timed out" in event["error"], event["retryable"]) == (True, True)
    assert stand_in.seen("cancel") == [f"cancel {job.id}"]


@pytest.mark.parametrize("field", ["keyfile_dict", "credential_config_file"])
def test_a_connection_reaches_the_step_through_its_environment(home, field):
    extra = {field: json.dumps({"secret": "s3cret"}), "impersonation_chain": "a@p.example, b@p.example"}
    with home.with_variables({"AIRFLOW_CONN_OURS": json.dumps({"conn_type": "google_cloud_platform", "extra": extra})}):
        key, variables = home.call("tests.airflow.probes:connection_environment", "ours", [])
        _, overridden = home.call("tests.airflow.probes:connection_environment", "ours", ["c@p.example"])

    assert json.loads(key) == {"secret": "s3cret"}
    assert "s3cret" not in str(variables)
    assert variables["PRETRAIN_OPS_IMPERSONATE"] == "a@p.example,b@p.example"
    assert overridden["PRETRAIN_OPS_IMPERSONATE"] == "c@p.example"


def test_a_connection_that_the_step_cannot_use_is_refused(home):
    connection = json.dumps({"conn_type": "google_cloud_platform", "extra": {"key_secret_name": "key"}})
    with home.with_variables({"AIRFLOW_CONN_OURS": connection}), pytest.raises(RuntimeError, match="key_secret_name"):
        home.call("tests.airflow.probes:connection_environment", "ours", [])


def finish_job_once_deferred(home, stand_in, task_id, run_id):
    """Airflow takes a try from a task that resumes before its scheduler has heard that the first process has ended."""
    (log,) = home.path.glob("scheduler-*.log")
    heard = re.compile(rf"Received executor event .*task_id='{task_id}', run_id='{re.escape(run_id)}'")
    wait_until(lambda: heard.search(log.read_text()), lambda: task_logs(home))
    job = stand_in.jobs[-1]
    stand_in.may_run.set()
    stand_in.may_run.clear()  # Those who wait already go on.
    wait_until(lambda: job.state == "DONE", lambda: task_logs(home))


@pytest.mark.system
def test_deferred_tasks_free_their_slot_and_a_kill_cancels_their_job(tmp_path, spiece_model, gcs, stand_in):
    """One test, since the services take a minute to start."""
    connection = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True}}
    with services(tmp_path, **gcs.environment, AIRFLOW_CONN_OURS=json.dumps(connection)) as (home, start):
        workspace = Workspace(home, tmp_path, "deferred", spiece_model)
        workspace.write_spec(output=gcs.url("out"), runner=stand_in.runner(deferrable=True, gcp_conn_id="ours"))
        api, dag_id = start(), workspace.dag_id
        home.start("triggerer", "--skip-serve-logs")
        wait_until(lambda: home.query("SELECT dag_id FROM serialized_dag"))
        task = f"/api/v2/dags/{dag_id}/dagRuns/{RUN_ID}/taskInstances/generate_tfrecords"

        stand_in.may_run.clear()
        api.ask("POST", f"/api/v2/dags/{dag_id}/dagRuns", {"logical_date": None, "dag_run_id": RUN_ID})
        wait_until(lambda: stand_in.seen("get"), lambda: task_logs(home))
        (job,) = stand_in.jobs
        assert home.tries(dag_id)["generate_tfrecords"] == ("deferred", 1)
        assert job.request["labels"]["airflow-run"] == "manual__2026-01-01t00-00-00-00-00"
        link = api.ask("GET", f"{task}/links")["extra_links"]["Dataflow Job"]
        assert link == f"https://console.cloud.google.com/dataflow/jobs/us-central1/{job.id}?project=demo-project"

        api.ask("PATCH", task, {"new_state": "failed"})
        wait_until(lambda: job.state == "CANCELLED", lambda: task_logs(home))

        stand_in.replies = ["RUNNING", 503, 503]
        run_id = api.trigger(dag_id)
        for task_id in ("generate_tfrecords", "validate_records"):
            finish_job_once_deferred(home, stand_in, task_id, run_id)
        assert final_state(home, run_id) == "success", task_logs(home)
        assert (set(home.tries(dag_id).values()), stand_in.replies) == ({("success", 1)}, [])
        shards = home.result(dag_id, "validate_records")["shards"]
        assert (shards["built"], shards["reused"]) == (shards["total"], 0)
        assert [each.state for each in stand_in.jobs] == ["CANCELLED", "DONE", "DONE"]
        assert stand_in.seen("cancel") == [f"cancel {job.id}"]
