"""However a task ends, it leaves no process behind."""

import os
import signal

import pytest

from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.spec import load_spec
from tests.airflow.airflow_home import PATIENCE_SECONDS, is_alive, kill_trees, wait_until


@pytest.fixture
def watched():
    """Processes that should end by themselves. They are killed if the test fails."""
    processes = []
    yield processes
    kill_trees(processes)


@pytest.fixture
def ready_to_train(workspace):
    path = workspace.write_spec(training=workspace.training("hang"), airflow={"timeout_minutes": 60})
    for task_id in ("prepare_tokenizer", "split_corpus", "generate_tfrecords", "validate_records"):
        run_task(task_id, load_spec(path), "last")


def all_end(processes):
    return wait_until(lambda: not any(map(is_alive, processes)), lambda: list(filter(is_alive, processes)))


# Airflow's timeout is a SIGALRM. Sent by hand, it comes when the trainer is known to be running.
@pytest.mark.parametrize(
    ("number", "message"), [(signal.SIGTERM, "launch_training was stopped"), (signal.SIGALRM, "AirflowTaskTimeout")]
)
@pytest.mark.usefixtures("ready_to_train")
def test_a_kill_or_a_timeout_stops_the_trainer_and_its_children(home, workspace, watched, number, message):
    command = home.submit_cli("tasks", "test", workspace.dag_id, "launch_training")
    watched += workspace.hanging_trainer()
    home.loaded_process.send_signal(number)
    assert message in command.result(PATIENCE_SECONDS).output
    assert all_end(watched)
    assert (workspace.folder / "checkpoint").exists()


@pytest.mark.usefixtures("ready_to_train")
def test_the_trainer_stops_when_the_task_is_killed_outright(home, workspace, watched):
    task, _ = home.start("tasks", "test", workspace.dag_id, "launch_training")
    watched += workspace.hanging_trainer()
    task.kill()
    assert all_end(watched)
    assert (workspace.folder / "checkpoint").exists()


@pytest.mark.parametrize(
    ("victim", "number", "message"),
    [
        ("task", signal.SIGTERM, "generate_tfrecords was stopped"),
        ("step", signal.SIGKILL, "generate_tfrecords was killed by SIGKILL"),
    ],
)
def test_workers_end_with_their_task(home, workspace, watched, victim, number, message):
    spec = load_spec(workspace.write_spec())
    for task_id in ("prepare_tokenizer", "split_corpus"):
        run_task(task_id, spec, "last")
    workspace.corpus.unlink()
    os.mkfifo(workspace.corpus)  # Workers wait for ever to open it.

    command = home.submit_cli("tasks", "test", workspace.dag_id, "generate_tfrecords")
    (step,) = wait_until(lambda: [child for child in home.loaded_process.children() if len(child.children()) == 2])
    watched += [step, *step.children()]
    {"task": home.loaded_process, "step": step}[victim].send_signal(number)
    assert message in command.result(PATIENCE_SECONDS).output
    assert all_end(watched)


def test_a_kill_that_comes_before_the_step_has_started_is_not_lost(home, workspace):
    spec = load_spec(workspace.write_spec()).model_dump(mode="json")
    request = {"spec": spec, "upstream": {}, "is_experiment": False}
    assert "build_sdist was stopped" in home.call("tests.airflow.probes:run_after_stop", request)
    assert not workspace.output.exists()
