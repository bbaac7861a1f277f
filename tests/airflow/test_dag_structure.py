import json
import subprocess
import sys
from datetime import datetime

import pytest

from tests.pipeline.tasks import TASK_IDS

BUILTIN = {"kind": "builtin", "model": "tiny", "steps": 10}


@pytest.fixture
def describe(home, workspace):
    return lambda **blocks: home.call("tests.airflow.probes:describe_dag", workspace.write_spec(**blocks))


def test_the_tasks_form_one_chain(describe, workspace):
    dag = describe(training=BUILTIN)
    assert dag["dag_id"] == f"pretrain_{workspace.name}"
    assert {task_id: task["upstream"] for task_id, task in dag["tasks"].items()} == {
        "build_sdist": [],
        "prepare_tokenizer": ["build_sdist"],
        "split_corpus": ["prepare_tokenizer"],
        "generate_tfrecords": ["split_corpus"],
        "validate_records": ["generate_tfrecords"],
        "launch_training": ["validate_records"],
    }


def test_a_shuffle_stands_between_generating_and_validating(describe):
    tasks = describe(shuffle={"seed": 0})["tasks"]
    assert tasks["shuffle_records"]["upstream"] == ["generate_tfrecords"]
    assert tasks["validate_records"]["upstream"] == ["shuffle_records"]


def test_a_spec_without_training_has_no_such_task(describe):
    assert set(describe()["tasks"]) == set(TASK_IDS) - {"launch_training"}


def test_by_default_every_task_retries_with_back_off_and_has_no_timeout(describe):
    tasks = describe(training=BUILTIN, airflow={})["tasks"].values()
    settings = [(task["retries"], task["delay"], task["backoff"], task["max_delay"], task["timeout"]) for task in tasks]
    assert settings == [(2, 30, 2, 3600, None)] * 6


def test_a_tasks_own_settings_replace_only_those_that_it_names(describe):
    common = {"retries": 5, "retry_delay_seconds": 7, "retry_backoff": 1.5, "timeout_minutes": 10, "queue": "cpu"}
    own = {
        "launch_training": {"retries": 0, "timeout_minutes": None, "queue": "gpu", "pool": "gpus"},
        "split_corpus": {"retries": 2, "timeout_minutes": 0.5},
    }
    tasks = describe(training=BUILTIN, airflow={**common, "tasks": own})["tasks"]
    for task in tasks.values():
        del task["upstream"]
    usual = {"retries": 5, "delay": 7, "backoff": 1.5, "max_delay": 3600, "timeout": 600, "queue": "cpu"}
    assert tasks["build_sdist"] == usual | {"pool": "default_pool"}
    assert tasks["split_corpus"] == usual | {"retries": 2, "timeout": 30, "pool": "default_pool"}
    assert tasks["launch_training"] == usual | {"retries": 0, "timeout": None, "queue": "gpu", "pool": "gpus"}


def test_a_first_delay_above_the_longest_is_not_cut(describe):
    assert describe(airflow={"retry_delay_seconds": 7200})["tasks"]["build_sdist"]["max_delay"] == 7200


def test_without_a_schedule_it_runs_only_when_triggered(describe):
    assert describe()["next_run"] is None


@pytest.mark.parametrize(("airflow", "hour_in_utc"), [({}, 2), ({"timezone": "Asia/Tokyo"}, 17)])
def test_the_schedule_is_in_the_specs_time_zone(describe, airflow, hour_in_utc):
    dag = describe(schedule="0 2 * * *", airflow=airflow)
    assert datetime.fromisoformat(dag["next_run"]).utctimetuple().tm_hour == hour_in_utc
    assert (dag["catchup"], dag["max_active_runs"]) == (False, 1)


@pytest.mark.parametrize("schedule", ["@once", "@daily", "@quarterly", "0 0 29 2 *"])
def test_presets_and_rare_days_are_schedules(describe, schedule):
    assert describe(schedule=schedule)["next_run"] is not None


def test_tags_add_to_the_standard_ones(describe):
    assert describe(airflow={"tags": ["nightly"]})["tags"] == {"pretrain-ops", "xlnet", "nightly"}


def test_the_recipes_settings_are_typed_params_with_the_specs_values(describe):
    params = describe()["params"]
    assert "kind" not in params
    assert (params["seq_len"]["value"], params["seq_len"]["description"].split(".")[0]) == (32, "Tokens in a record")
    assert params["seq_len"]["schema"] == {
        "title": "seq_len",
        "type": "integer",
        "minimum": 8,
        "maximum": 2**23,
    }
    assert (params["uncased"]["value"], params["uncased"]["schema"]["type"]) == (None, ["boolean", "null"])
    assert (params["bi_data"]["value"], params["bi_data"]["schema"]["type"]) == (True, "boolean")


WATCHED_PARSE = """
import json, runpy, sys

def watch(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "os.mkdir", "glob.glob") and sys.argv[2] in str(arguments[0]):
        touched.append(str(arguments[0]))

touched = []
sys.addaudithook(watch)
files = ("pretrain_dags.py", "pretrain_spec_errors.py")
names = [name for file in files for name in runpy.run_path(f"{sys.argv[1]}/{file}")]
print(json.dumps({"names": names, "touched": touched, "modules": list(sys.modules)}))
"""


def test_parsing_imports_nothing_heavy_and_touches_no_data(home, workspace):
    runner = {"kind": "dataflow", "project": "demo", "region": "us-east1", "temp_location": "gs://bucket/tmp"}
    workspace.write_spec(home.specs / "remote.yaml", name="remote", output="gs://bucket/out", runner=runner)
    workspace.write_spec(training=BUILTIN, tokenizer={"path": str(workspace.folder / "absent.model")})
    command = [sys.executable, "-c", WATCHED_PARSE, home.dags, workspace.folder]
    output = subprocess.run(command, env=home.environment, cwd=home.path, check=True, stdout=subprocess.PIPE).stdout
    seen = json.loads(output.splitlines()[-1])
    assert {workspace.dag_id, "pretrain_remote"} <= set(seen["names"])
    assert seen["touched"] == []
    heavy = ("tensorflow", "keras", "apache_beam", "numba", "googleapiclient")
    clients = ("google.auth", "google.api_core", "google.cloud.", "airflow.providers.google.cloud")
    assert [module for module in seen["modules"] if module.startswith(heavy + clients)] == []
