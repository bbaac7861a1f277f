"""A stage that is added to the list becomes a task, with no operator of its own."""

import json

from tests.airflow.airflow_home import REPOSITORY

# Every Python process runs this at its start, which stands for the stage's line in the list.
ADD_TO_THE_LIST = """
from pretrain_ops.pipeline.stages import STAGES, stage_named
from tests.pipeline.toy_stage import STAGE

STAGES.insert(STAGES.index(stage_named("validate_records")), STAGE)
"""


def test_it_runs_between_its_neighbours(home, workspace):
    (workspace.folder / "sitecustomize.py").write_text(ADD_TO_THE_LIST)
    workspace.write_spec(name="toy", airflow={"retries": 0, "tasks": {"keep_first_file": {"retries": 1}}})
    with home.with_variables({"PYTHONPATH": f"{workspace.folder}:{REPOSITORY}"}):
        outcome = home.run("dags", "test", "pretrain_toy")
    assert outcome.status == 0, outcome.output

    assert home.result("pretrain_toy", "generate_tfrecords")["shards"]["total"] > 1
    manifest = json.loads((workspace.output / "builds" / workspace.latest() / "manifest.json").read_text())
    assert [file["name"] for file in manifest["files"]] == [home.result("pretrain_toy", "keep_first_file")["kept"]]
