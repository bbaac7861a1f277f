"""The operators on the Dataflow stand-in."""

import json
import math
import signal

import pytest

from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.spec import load_spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output
from pretrain_ops.store.status import TaskName, read_statuses
from tests.airflow.airflow_home import PATIENCE_SECONDS, is_alive, kill_trees, wait_until
from tests.dataflow.conftest import dataflow, worker_images  # noqa: F401
from tests.gcs.token_failures import BRIEF, LASTING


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


def test_a_job_has_a_bar_and_a_kill_cancels_it_once_and_no_other(home, workspace, gcs, stand_in, ready_to_generate):
    ready_to_generate()
    stand_in.may_run.clear()
    command = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    while_it_runs(command, lambda: stand_in.seen("get"))
    (ours,) = stand_in.jobs
    output = Output(gcs.url("out"))
    task = TaskName(*json.loads(files.read_bytes(output.in_store("build-status.json")))["task"])
    [bar] = read_statuses(output, workspace.dag_id, [task]).values()
    assert (bar.action.endswith("on Dataflow"), bar.done, bar.total > 1) == (True, 0, True)
    files.write_bytes(output.in_store("work", "results", "a-workers-result.json"), b"{}")
    assert read_statuses(output, workspace.dag_id, [task])["build"].done > 0
    assert (task.task_id, read_statuses(output, workspace.dag_id, [])) == ("generate_tfrecords", {})
    neighbour = stand_in.add_job(f"{ours.name}-2")
    stand_in.replies = [404, None] * 50  # As for a job that has only just been made.

    home.loaded_process.send_signal(signal.SIGTERM)

    assert "generate_tfrecords was stopped" in command.result(PATIENCE_SECONDS).output
    assert (stand_in.seen("cancel"), neighbour.state) == ([f"cancel {ours.id}"], "RUNNING")
    assert gcs.resource(gcs.url(f"out/store/work/{ours.name}/stopped"))


@pytest.mark.long
def test_the_workers_stop_if_a_killed_task_dies_before_dataflow_takes_its_cancel(
    home, workspace, gcs, stand_in, ready_to_generate
):
    ready_to_generate()
    stand_in.may_run.clear()
    stand_in.cancels_refused = math.inf
    task, log = home.start("tasks", "test", workspace.dag_id, "generate_tfrecords")
    wait_until(lambda: stand_in.seen("get") or task.poll() is not None)
    task.terminate()
    wait_until(lambda: stand_in.seen("cancel") or task.poll() is not None)
    kill_trees([task])  # As Airflow does after five seconds.
    stand_in.requests.clear()

    retry = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    while_it_runs(retry, lambda: len(stand_in.seen("get")) > 2)
    stand_in.may_run.set()
    output = retry.result(PATIENCE_SECONDS).output

    assert [job.state for job in stand_in.jobs] == ["FAILED", "DONE"], log.read_text()
    assert stand_in.jobs[1].counters["shards"] == len(gcs.urls(gcs.url("out/store/work/results")))
    assert "Task failed" not in output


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

    assert ("Rejoining" in output, "trying again" in output, "Task failed" in output) == (True, True, False), output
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
    job, stand_in.cancels_refused = stand_in.add_job("pretrain-slow"), 1

    event = home.call("tests.airflow.probes:run_trigger", stand_in.runner(), job.id, 1.0)

    assert ("timed out" in event["error"], event["retryable"]) == (True, True)
    assert (stand_in.seen("cancel"), job.state) == ([f"cancel {job.id}"] * 2, "CANCELLED")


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


def test_the_hooks_act_as_the_account_in_the_environment(home):
    with home.with_variables({"PRETRAIN_OPS_IMPERSONATE": "a@p.example,b@p.example"}):
        assert home.call("tests.airflow.probes:accounts_of_the_hooks") == ["b@p.example"] * 2


def test_a_task_outlasts_only_a_brief_failure_to_get_a_token(home):
    retried = [reply for reply in BRIEF + LASTING if home.call("tests.airflow.probes:is_token_failure_retried", reply)]

    assert retried == BRIEF
