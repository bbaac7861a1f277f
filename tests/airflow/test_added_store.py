"""A store that is added to the list holds a DAG's output, and what its tasks hand to each other."""

from pretrain_ops.storage import BACKENDS
from pretrain_ops.store.output import find_build
from tests.airflow.airflow_home import REPOSITORY
from tests.storage import toy_store

# Every Python process runs this at its start, which stands for the store's line in the list.
ADD_TO_THE_LIST = """
from pretrain_ops.storage import BACKENDS
from tests.storage.toy_store import BACKEND

BACKENDS["toy"] = BACKEND
"""


def test_a_dag_builds_into_it(home, workspace, monkeypatch):
    (workspace.folder / "sitecustomize.py").write_text(ADD_TO_THE_LIST)
    database = str(workspace.folder / "toy.db")
    path = workspace.write_spec(output="toy://bucket/out", airflow={"retries": 0})
    with home.with_variables({"PYTHONPATH": f"{workspace.folder}:{REPOSITORY}", toy_store.DATABASE: database}):
        outcome = home.run("dags", "test", workspace.dag_id)
    path.unlink()  # The other tests' Airflow knows no toy:// URLs.
    assert outcome.status == 0, outcome.output

    monkeypatch.setitem(BACKENDS, "toy", toy_store.BACKEND)
    monkeypatch.setenv(toy_store.DATABASE, database)
    build = find_build("toy://bucket/out")
    assert build.id == home.result(workspace.dag_id, "validate_records")["build_id"]
    assert {file.url.partition("/records/")[0] for file in build.manifest().files} == {"toy://bucket/out/store"}
