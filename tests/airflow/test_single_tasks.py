"""`airflow tasks test`, which exits 0 even if the task fails."""

import json

import pytest

from tests.pipeline.tasks import TASK_IDS
from tests.samples import english_documents


def test_each_task_in_turn_needs_no_run_and_no_xcom(home, workspace):
    workspace.write_spec(training=workspace.training("succeed"), tokenizer={"train": {"vocab_size": 300}})
    for task_id in TASK_IDS:
        output = home.cli("tasks", "test", workspace.dag_id, task_id).output
        assert "Task failed" not in output
    assert home.query("SELECT * FROM dag_run WHERE dag_id = ?", workspace.dag_id) == []
    (flags,) = workspace.trainer_calls()
    assert flags["record_info_dir"] == str(workspace.output / "builds" / workspace.latest() / "tfrecords")
    assert "The trainer will succeed" in output
    assert [line for line in output.splitlines() if "warning" in line and "With bi_data" in line]


def test_out_of_turn_it_says_what_to_run_first(home, workspace):
    workspace.write_spec()

    def try_task(task_id, *options):
        return home.cli("tasks", "test", workspace.dag_id, task_id, *options).output

    assert "First run build_sdist, then prepare_tokenizer, then split_corpus." in try_task("generate_tfrecords")
    try_task("build_sdist")
    try_task("prepare_tokenizer")
    assert "First run split_corpus." in try_task("generate_tfrecords")
    other_settings = try_task("split_corpus", "--task-params", '{"seed": 1}')
    assert "prepare_tokenizer has not run with these settings yet" in other_settings


def test_interleaved_runs_each_keep_to_their_own_results(home, workspace):
    workspace.write_spec(corpus={"paths": [str(workspace.folder / "*.txt")], "shard_mb": 0.01})
    home.cli("dags", "reserialize")
    for run_id in ("early", "late"):
        home.cli("dags", "trigger", workspace.dag_id, "--run-id", run_id)
        home.cli("tasks", "test", workspace.dag_id, "prepare_tokenizer", run_id)
        home.cli("tasks", "test", workspace.dag_id, "split_corpus", run_id)
        (workspace.folder / "more.txt").write_text("\n\n".join(english_documents()[12:24]))
    home.cli("tasks", "test", workspace.dag_id, "generate_tfrecords", "early")
    home.cli("tasks", "test", workspace.dag_id, "generate_tfrecords", "late")
    home.cli("tasks", "test", workspace.dag_id, "validate_records", "early")

    early, late = (home.result(workspace.dag_id, "generate_tfrecords", run_id) for run_id in ("early", "late"))
    assert early["shards"]["total"] < late["shards"]["total"]
    build_id = home.result(workspace.dag_id, "validate_records", "early")["build_id"]
    manifest = json.loads((workspace.output / "builds" / build_id / "manifest.json").read_text())
    assert [file["path"] for file in manifest["inputs"]] == [str(workspace.corpus)]


def test_a_run_stops_if_its_spec_changes_or_its_results_are_deleted(home, workspace):
    workspace.write_spec()
    home.cli("dags", "reserialize")
    home.cli("dags", "trigger", workspace.dag_id, "--run-id", "run")
    home.cli("tasks", "test", workspace.dag_id, "prepare_tokenizer", "run")

    workspace.write_spec(corpus={"paths": [str(workspace.corpus)], "shard_mb": 1})
    changed = home.cli("tasks", "test", workspace.dag_id, "split_corpus", "run").output
    assert "has changed since this run's prepare_tokenizer" in changed

    workspace.write_spec(output=str(workspace.folder / "elsewhere"))
    deleted = home.cli("tasks", "test", workspace.dag_id, "split_corpus", "run").output
    assert "must see the same output folder" in deleted


@pytest.mark.system
def test_a_test_command_does_not_wait_for_a_run_that_no_scheduler_will_end(home, workspace):
    workspace.write_spec(schedule="@daily", training=workspace.training("succeed"))
    home.cli("dags", "reserialize")
    home.cli("dags", "trigger", workspace.dag_id, "--run-id", "stuck")
    home.cli("tasks", "test", workspace.dag_id, "build_sdist", "stuck")
    assert home.tries(workspace.dag_id, "stuck")["build_sdist"][0] == "success"

    assert "Reused the sdist" in home.cli("tasks", "test", workspace.dag_id, "build_sdist").output
    others = "^(?!build_sdist)"
    assert home.cli("dags", "test", workspace.dag_id, "--mark-success-pattern", others).status == 0
