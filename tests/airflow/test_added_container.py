"""A container that is added to the list holds a DAG's records."""

from pretrain_ops.store.output import find_build
from tests.airflow.airflow_home import REPOSITORY

# Every Python process runs this at its start, which stands for the container's line in the list.
ADD_TO_THE_LIST = """
from pretrain_ops.containers import FORMATS

FORMATS["toy"] = "tests.containers.toy:JsonRecords"
"""


def test_a_dag_writes_and_validates_it(home, workspace):
    (workspace.folder / "sitecustomize.py").write_text(ADD_TO_THE_LIST)
    recipe = {"kind": "packed", "seq_len": 50, "bos_token": None, "eos_token": "</s>"}
    path = workspace.write_spec(recipe=recipe, record_format="toy", airflow={"retries": 0})
    with home.with_variables({"PYTHONPATH": f"{workspace.folder}:{REPOSITORY}"}):
        outcome = home.run("dags", "test", workspace.dag_id)
    path.unlink()  # The other tests' Airflow does not know this format.
    assert outcome.status == 0, outcome.output

    manifest = find_build(str(workspace.output)).manifest()
    assert manifest.record_format == "toy"
    assert {file.name.rpartition(".")[2] for file in manifest.files} == {"toy"}
    assert manifest.counts["records"] == sum(file.records for file in manifest.files) > 0
