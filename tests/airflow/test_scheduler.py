"""Airflow's real services, with LocalExecutor."""

import pytest

from tests.airflow.airflow_home import is_alive, kill_trees, wait_until
from tests.airflow.services import final_state, services, task_logs
from tests.airflow.workspace import Workspace
from tests.pipeline.tasks import TASK_IDS

pytestmark = pytest.mark.system


def test_a_scheduler_runs_retries_times_out_kills_and_notifies(tmp_path, spiece_model):
    """One test, since the services take a minute to start."""
    with services(tmp_path) as (home, start):
        workspace = Workspace(home, tmp_path, "scheduled", spiece_model)
        airflow = {"retries": 1, "retry_delay_seconds": 1, "on_failure": f"{workspace.write_notifier()}:notify"}
        workspace.write_spec(training=workspace.training("fail", "succeed", "hang"), airflow=airflow)
        workspace.write_spec(
            home.specs / "impatient.yaml", name="impatient", airflow=airflow | {"timeout_minutes": 0.0001}
        )
        (home.specs / "broken.yaml").write_text("nmae: broken")

        api = start()
        wait_until(lambda: len(home.query("SELECT dag_id FROM serialized_dag")) == 2)
        wait_until(lambda: home.query("SELECT id FROM import_error"))
        (error,) = api.ask("GET", "/api/v2/importErrors")["import_errors"]
        assert "broken.yaml: nmae: unknown key; did you mean 'name'?" in error["stack_trace"]

        run_id = api.trigger(workspace.dag_id)
        assert final_state(home, run_id) == "success", task_logs(home)
        expected = dict.fromkeys(TASK_IDS, ("success", 1)) | {"launch_training": ("success", 2)}
        assert home.tries(workspace.dag_id) == expected
        assert home.result(workspace.dag_id, "validate_records")["build_id"] == workspace.latest()
        assert "The trainer will succeed" in task_logs(home)
        assert workspace.notices() == []

        assert final_state(home, api.trigger(workspace.dag_id, num_predcit=7)) == "failed"
        assert home.tries(workspace.dag_id)["build_sdist"] == ("failed", 1)
        assert "did you mean 'num_predict'?" in wait_until(workspace.notices)[0]["error"]

        assert final_state(home, api.trigger("pretrain_impatient")) == "failed"
        assert home.tries("pretrain_impatient")["build_sdist"] == ("failed", 2)
        assert "Timeout" in wait_until(lambda: workspace.notices()[1:])[0]["error"]

        training = f"/api/v2/dags/{workspace.dag_id}/dagRuns/{run_id}/taskInstances/launch_training"
        clearing = {"dag_run_id": run_id, "task_ids": ["launch_training"], "dry_run": False, "only_failed": False}
        api.ask("POST", f"/api/v2/dags/{workspace.dag_id}/clearTaskInstances", clearing)
        processes = workspace.hanging_trainer()
        try:
            api.ask("PATCH", training, {"new_state": "failed"})
            wait_until(lambda: not any(map(is_alive, processes)))
        finally:
            kill_trees(processes)
        assert (workspace.folder / "checkpoint").exists()
