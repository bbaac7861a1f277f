"""Runs under Airflow's real services, with LocalExecutor. The tests share them, since they take long to start."""

import json
import re
import socket
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import pytest

from pretrain_ops.store.build_list import list_builds
from pretrain_ops.store.output import Output
from tests.airflow.airflow_home import is_alive, kill_trees, wait_until
from tests.airflow.services import final_state, services, task_logs, wait_for_dags
from tests.airflow.workspace import Workspace
from tests.dataflow.conftest import dataflow, worker_images  # noqa: F401
from tests.gcs.emulator import Emulator
from tests.pipeline.tasks import TASK_IDS
from tests.samples import english_documents

pytestmark = pytest.mark.system

RUN_ID = "manual__2026-01-01T00:00:00+00:00"
ANONYMOUS = json.dumps({"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True}})


@pytest.fixture(scope="module")
def gcs():
    """One emulator for the module, since the services are given its address when they start."""
    with Emulator() as emulator, pytest.MonkeyPatch.context() as patch:
        for name, value in emulator.environment.items():
            patch.setenv(name, value)
        yield emulator


@pytest.fixture(scope="module")
def live(tmp_path_factory, gcs):
    with services(tmp_path_factory.mktemp("airflow"), **gcs.environment, AIRFLOW_CONN_OURS=ANONYMOUS) as running:
        yield running


@pytest.fixture
def silent_url():
    """The URL of a corpus on a server that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/corpus.txt"


def test_a_scheduler_runs_retries_times_out_kills_and_notifies(live, tmp_path, spiece_model, silent_url):
    home, api = live
    workspace = Workspace(home, tmp_path, "scheduled", spiece_model)
    airflow = {"retries": 1, "retry_delay_seconds": 1, "on_failure": f"{workspace.write_notifier()}:notify"}
    workspace.write_spec(training=workspace.training("fail", "succeed", "hang"), airflow=airflow)
    # The task waits for ever, so the timeout finds it waiting, and not in the middle of starting a thread.
    stuck = {"corpus": {"paths": [silent_url]}, "tokenizer": {"train": {}}, "output": str(tmp_path / "impatient")}
    limit = {"tasks": {"prepare_tokenizer": {"timeout_minutes": 0.05}}}
    workspace.write_spec(home.specs / "impatient.yaml", name="impatient", airflow=airflow | limit, **stuck)
    (tmp_path / "broken.yaml").write_text("nmae: broken")
    (tmp_path / "broken.yaml").replace(home.specs / "broken.yaml")

    wait_for_dags(home, workspace.dag_id, "pretrain_impatient")
    wait_until(lambda: home.query("SELECT id FROM import_error"))
    (error,) = api.ask("GET", "/api/v2/importErrors")["import_errors"]
    assert "broken.yaml: nmae: unknown key; did you mean 'name'?" in error["stack_trace"]

    run_id = api.trigger(workspace.dag_id)
    assert final_state(home, run_id) == "success", task_logs(home)
    expected = dict.fromkeys(TASK_IDS, ("success", 1)) | {"launch_training": ("success", 2)}
    assert home.tries(workspace.dag_id) == expected
    assert home.result(workspace.dag_id, "validate_records")["build_id"] == workspace.latest()
    assert "The trainer will succeed" in task_logs(home, workspace.dag_id)
    assert workspace.notices() == []

    assert final_state(home, api.trigger(workspace.dag_id, num_predcit=7)) == "failed"
    assert home.tries(workspace.dag_id)["build_sdist"] == ("failed", 1)
    assert "did you mean 'num_predict'?" in wait_until(workspace.notices)[0]["error"]

    assert final_state(home, api.trigger("pretrain_impatient")) == "failed"
    assert home.tries("pretrain_impatient")["prepare_tokenizer"] == ("failed", 2)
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


def test_nights_reuse_shards_skip_training_and_are_not_held_up_by_it(live, tmp_path, spiece_model):
    home, api = live
    nightly = Workspace(home, tmp_path, "nightly", spiece_model)
    far_from_now = (datetime.now(UTC) + timedelta(hours=12)).hour
    blocks = {"training": nightly.training("succeed", "hang", "succeed"), "keep": 1, "airflow": {"retries": 0}}
    follower = {"name": "follower", "schedule": {"after": "nightly"}, "output": str(tmp_path / "follower")}
    nightly.write_spec(home.specs / "follower.yaml", **follower)
    wait_for_dags(home, "pretrain_follower")  # It hears only of the builds that come after it.
    nightly.write_spec(schedule=f"0 {far_from_now} * * *", **blocks)
    wait_for_dags(home, nightly.dag_id)

    def runs(dag_id):
        return home.query("SELECT run_id, run_type FROM dag_run WHERE dag_id = ? ORDER BY id", dag_id)

    def published(run_id):
        wait_until(lambda: home.tries(nightly.dag_id, run_id)["validate_records"][0] == "success")
        return home.result(nightly.dag_id, "validate_records", run_id)

    def building_times(run_id):
        sql = "SELECT task_id, start_date, end_date FROM task_instance WHERE run_id = ?"
        times = {task_id: times for task_id, *times in home.query(sql, run_id)}
        return times["prepare_tokenizer"][0], times["validate_records"][1]

    # The last night that has passed, and none before it.
    ((first, kind),) = wait_until(lambda: runs(nightly.dag_id))
    assert (kind, final_state(home, first, "pretrain_nightly")) == ("scheduled", "success"), task_logs(home)
    ((followed, kind),) = wait_until(lambda: runs("pretrain_follower"))
    assert (kind, final_state(home, followed)) == ("asset_triggered", "success"), task_logs(home)
    ((event,),) = home.query("SELECT extra FROM asset_event WHERE source_dag_id = ?", nightly.dag_id)
    assert json.loads(event)["build_id"] == nightly.latest()
    api.ask("PATCH", "/api/v2/dags/pretrain_follower", {"is_paused": True})

    both = [api.trigger(nightly.dag_id) for _ in range(2)]
    assert [final_state(home, run_id) for run_id in both] == ["success"] * 2, task_logs(home)
    (_, one_ended), (other_started, _) = sorted(building_times(run_id) for run_id in both)
    assert one_ended < other_started
    unchanged = both[0]
    total = published(first)["shards"]["total"]
    assert published(unchanged)["shards"] == {"total": total, "built": 0, "reused": total}
    assert home.tries(nightly.dag_id, unchanged)["launch_training"] == ("skipped", 1)

    nightly.write_corpus(english_documents()[:13])
    training = api.trigger(nightly.dag_id)
    _, trainer, child = nightly.hanging_trainer()
    try:
        nightly.write_corpus(english_documents()[:14])
        later = api.trigger(nightly.dag_id)
        kept = {published(later)["build_id"], published(training)["build_id"]}
        assert {path.name for path in nightly.output.glob("builds/*")} == kept
        assert (trainer.status() != psutil.STATUS_ZOMBIE, len(nightly.trainer_calls())) == (True, 2)
    finally:
        kill_trees([trainer, child])
    assert final_state(home, later) == "success", task_logs(home)
    assert nightly.latest() in nightly.trainer_calls()[2]["record_info_dir"]
    assert max(len(value) for (value,) in home.query("SELECT value FROM xcom")) < 1000


def test_a_backfill_builds_each_date_and_retries_a_late_partition(live, tmp_path, spiece_model):
    home, api = live
    dated = Workspace(home, tmp_path, "dated", spiece_model)
    zone = ZoneInfo("Pacific/Kiritimati")  # Its midnight is on the day before in UTC.
    now = datetime.now(zone)
    today, *days = ((now - timedelta(days=ago)).date().isoformat() for ago in (0, 5, 4, 3))

    def deliver(day, documents):
        (tmp_path / "draft").write_text("\n\n".join(english_documents()[:documents]) + "\n")
        (tmp_path / "draft").replace(tmp_path / f"{day}.txt")

    for day, documents in ((today, 12), (days[0], 3), (days[1], 4)):
        deliver(day, documents)
    dated.write_spec(
        schedule="0 0 * * *",
        corpus={"paths": [f"{tmp_path}/{{{{ ds }}}}.txt"], "documents": "blank_line"},
        tokenizer=None,
        recipe={"kind": "documents"},
        airflow={"timezone": zone.key, "retries": 100, "retry_delay_seconds": 1, "retry_backoff": 1},
    )
    wait_for_dags(home, dated.dag_id)
    ((tonight,),) = wait_until(lambda: home.query("SELECT run_id FROM dag_run WHERE dag_id = ?", dated.dag_id))
    assert final_state(home, tonight, dated.dag_id) == "success", task_logs(home, dated.dag_id)
    latest = dated.latest()

    span = ("--from-date", f"{days[0]}T00:00+14:00", "--to-date", f"{days[2]}T00:00+14:00")
    created = home.cli("backfill", "create", "--dag-id", dated.dag_id, *span, "--max-active-runs", "3")
    assert created.status == 0, created.output
    wait_until(lambda: f"The partition of {days[2]} has not arrived" in task_logs(home, dated.dag_id))
    deliver(days[2], 5)
    runs = home.query("SELECT run_id FROM dag_run WHERE dag_id = ? AND run_type = 'backfill'", dated.dag_id)
    assert [final_state(home, run_id) for (run_id,) in runs] == ["success"] * 3, task_logs(home, dated.dag_id)
    api.ask("PATCH", f"/api/v2/dags/{dated.dag_id}", {"is_paused": True})

    listed = [(each.date, each.records) for each in list_builds(Output(str(dated.output)))]
    assert listed == [(today, 12), (days[2], 5), (days[1], 4), (days[0], 3)]
    assert dated.latest() == latest


def finish_job_once_deferred(home, stand_in, task_id, run_id):
    """Airflow takes a try from a task that resumes before its scheduler has heard that the first process has ended."""
    (log,) = home.path.glob("scheduler-*.log")
    heard = re.compile(rf"Received executor event .*task_id='{task_id}', run_id='{re.escape(run_id)}'")
    wait_until(lambda: heard.search(log.read_text()), lambda: task_logs(home))
    job = stand_in.jobs[-1]
    stand_in.may_run.set()
    stand_in.may_run.clear()  # Those who wait already go on.
    wait_until(lambda: job.state == "DONE", lambda: task_logs(home))


def test_deferred_tasks_free_their_slot_and_a_kill_cancels_their_job(live, tmp_path, spiece_model, gcs, dataflow):  # noqa: F811
    (home, api), stand_in = live, dataflow
    stand_in.clean_workers = False
    workspace = Workspace(home, tmp_path, "deferred", spiece_model)
    workspace.write_spec(output=gcs.url("out"), runner=stand_in.runner(deferrable=True, gcp_conn_id="ours"))
    dag_id = workspace.dag_id
    home.start("triggerer", "--skip-serve-logs")
    wait_for_dags(home, dag_id)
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
