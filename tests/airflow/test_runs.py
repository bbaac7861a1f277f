"""Whole runs, by `airflow dags test`."""

import json
from pathlib import Path

import pytest

from tests.pipeline.tasks import TASK_IDS


def test_a_fault_that_may_pass_is_retried_and_nobody_is_notified(home, workspace):
    airflow = {"retry_delay_seconds": 0, "retry_backoff": 1, "on_failure": f"{workspace.write_notifier()}:notify"}
    workspace.write_spec(training=workspace.training("fail", "succeed"), airflow=airflow)
    # The trigger form sends every Param, changed or not.
    outcome = home.cli("dags", "test", workspace.dag_id, "--conf", '{"seq_len": 32, "uncased": null}')
    assert outcome.status == 0, outcome.output
    assert home.tries(workspace.dag_id) == dict.fromkeys(TASK_IDS, ("success", 1)) | {"launch_training": ("success", 2)}
    assert "The trainer exited with status 3" in outcome.output
    assert workspace.notices() == []

    first, second = workspace.trainer_calls()
    assert first == second
    assert Path(home.result(workspace.dag_id, "build_sdist")["path"]).is_file()
    assert home.result(workspace.dag_id, "validate_records")["build_id"] == workspace.latest()
    assert home.result(workspace.dag_id, "launch_training")["model_dir"] == second["model_dir"]


@pytest.mark.parametrize(("name", "arguments"), [("notify", {}), ("Notifier", {"channel": "ops"})])
def test_a_fault_that_no_retry_can_mend_fails_at_once_and_notifies(home, workspace, name, arguments):
    notifier = {"use": f"{workspace.write_notifier()}:{name}", "arguments": arguments}
    workspace.write_spec(airflow={"retry_delay_seconds": 0, "retry_backoff": 1, "on_failure": notifier})
    workspace.corpus.unlink()
    assert home.cli("dags", "test", workspace.dag_id).status == 1
    tries = home.tries(workspace.dag_id)
    assert (tries["prepare_tokenizer"], tries["split_corpus"]) == (("failed", 1), ("upstream_failed", 0))
    (notice,) = workspace.notices()
    assert (notice["task"], notice["channel"]) == ("prepare_tokenizer", arguments.get("channel"))
    assert f"{workspace.corpus} matches no file" in notice["error"]


def test_records_that_fail_validation_are_not_retried_published_or_trained_on(home, workspace):
    workspace.write_spec(training=workspace.training("succeed"))
    workspace.write_corpus(["ж ю я ы ф ц ч ш щ\n" * 40] * 4)
    outcome = home.cli("dags", "test", workspace.dag_id)
    assert "The records failed validation" in outcome.output
    assert home.tries(workspace.dag_id)["validate_records"] == ("failed", 1)
    assert not (workspace.output / "LATEST").exists()
    assert workspace.trainer_calls() == []


def test_params_override_the_recipe_and_leave_latest_alone(home, workspace):
    own_build = workspace.build(workspace.write_spec(training=workspace.training("succeed")))
    outcome = home.cli("dags", "test", workspace.dag_id, "--conf", '{"num_predict": 7, "bi_data": false}')
    assert outcome.status == 0, outcome.output
    experiment = Path(home.result(workspace.dag_id, "validate_records")["path"])
    recipe = json.loads((experiment / "manifest.json").read_text())["spec"]["recipe"]
    assert (recipe["num_predict"], recipe["bi_data"], recipe["seq_len"]) == (7, False, 32)
    assert workspace.latest() == own_build.build_id != experiment.name
    ((event,),) = home.query("SELECT extra FROM asset_event WHERE source_dag_id = ?", workspace.dag_id)
    assert json.loads(event)["is_experiment"] is True
    (flags,) = workspace.trainer_calls()
    assert (flags["num_predict"], flags["record_info_dir"]) == ("7", str(experiment / "tfrecords"))
    folder = f"/pretraining/dags/{workspace.dag_id}/builds/{experiment.name}"
    for task_id in ("validate_records", "launch_training"):
        assert links(home, workspace, task_id) == {f"{folder}/report.html", f"{folder}/manifest.json"}


def links(home, workspace, task_id):
    sql = "SELECT value FROM xcom WHERE dag_id = ? AND task_id = ? AND key LIKE '%_url'"
    return {json.loads(value) for (value,) in home.query(sql, workspace.dag_id, task_id)} - {""}


def test_a_failed_validation_links_to_its_report(home, workspace):
    workspace.write_corpus(["猫 and 犬 and 鳥\n" * 200])
    workspace.write_spec(validation={"max_unknown_rate": 0})
    assert home.cli("dags", "test", workspace.dag_id).status == 1
    [report] = workspace.output.glob("failed/*/report.html")
    expected = f"/pretraining/dags/{workspace.dag_id}/{report.relative_to(workspace.output)}"
    assert links(home, workspace, "validate_records") == {expected}


@pytest.mark.parametrize(
    ("conf", "complaint"),
    [
        ({"num_predcit": 7}, "num_predcit: unknown key; did you mean 'num_predict'?"),
        ({"seq_len": 64}, "recipe.reuse_len: 16 must be exactly half of seq_len (64)"),
    ],
)
def test_unsound_params_fail_the_first_task_at_once(home, workspace, conf, complaint):
    workspace.write_spec()
    outcome = home.cli("dags", "test", workspace.dag_id, "--conf", json.dumps(conf))
    assert f"The run's parameters: {complaint}" in outcome.output
    assert home.tries(workspace.dag_id)["build_sdist"] == ("failed", 1)
    assert not workspace.output.exists()


def test_a_param_of_the_wrong_type_starts_no_run(home, workspace):
    workspace.write_spec()
    home.cli("dags", "reserialize")
    outcome = home.cli("dags", "trigger", workspace.dag_id, "--conf", '{"seq_len": "long"}')
    assert outcome.status == 1
    assert "Invalid input for param seq_len" in outcome.output
    assert home.query("SELECT * FROM dag_run WHERE dag_id = ?", workspace.dag_id) == []


def test_a_run_does_not_fill_a_gap_with_another_runs_result(home, workspace):
    workspace.write_spec()
    home.cli("tasks", "test", workspace.dag_id, "prepare_tokenizer")
    outcome = home.cli("dags", "test", workspace.dag_id, "--mark-success-pattern", "build_sdist|prepare_tokenizer")
    assert "prepare_tokenizer has left no result in this run" in outcome.output
    assert home.tries(workspace.dag_id)["split_corpus"] == ("failed", 1)
