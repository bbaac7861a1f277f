"""A stage, a reader, a container and an object store that are added to their lists all work in one DAG."""

from pretrain_ops.storage import BACKENDS
from pretrain_ops.store.output import find_build
from tests.airflow.airflow_home import REPOSITORY
from tests.documents import toy_reader
from tests.samples import english_documents
from tests.storage import toy_store

# Every Python process runs this at its start, which stands for each part's line in its list.
ADD_TO_THE_LISTS = """
from pretrain_ops.containers import FORMATS
from pretrain_ops.documents.readers.base import READERS
from pretrain_ops.pipeline.stages import STAGES, stage_named
from pretrain_ops.storage import BACKENDS
from tests.pipeline.toy_stage import STAGE
from tests.storage.toy_store import BACKEND

STAGES.insert(STAGES.index(stage_named("validate_records")), STAGE)
READERS["toy"] = "tests.documents.toy_reader:Toy"
FORMATS["toy"] = "tests.containers.toy:JsonRecords"
BACKENDS["toy"] = BACKEND
"""


def test_one_dag_uses_all_four(home, workspace, monkeypatch):
    (workspace.folder / "sitecustomize.py").write_text(ADD_TO_THE_LISTS)
    (corpus := workspace.folder / "corpus.toy").write_text(toy_reader.written(english_documents()))
    database = str(workspace.folder / "toy.db")
    path = workspace.write_spec(
        name="toy",
        corpus={"paths": [str(corpus)], "shard_mb": 0.1},
        recipe={"kind": "packed", "seq_len": 50, "bos_token": None, "eos_token": "</s>"},
        record_format="toy",
        output="toy://bucket/out",
        airflow={"retries": 0, "tasks": {"keep_first_file": {"retries": 1}}},
    )
    with home.with_variables({"PYTHONPATH": f"{workspace.folder}:{REPOSITORY}", toy_store.DATABASE: database}):
        outcome = home.run("dags", "test", "pretrain_toy")
    path.unlink()  # The other tests' Airflow knows none of these parts.
    assert outcome.status == 0, outcome.output

    monkeypatch.setitem(BACKENDS, "toy", toy_store.BACKEND)
    monkeypatch.setenv(toy_store.DATABASE, database)
    build = find_build("toy://bucket/out")
    manifest = build.manifest()
    (file,) = manifest.files
    assert build.id == home.result("pretrain_toy", "validate_records")["build_id"]
    assert home.result("pretrain_toy", "generate_tfrecords")["shards"]["total"] > 1
    assert file.name == home.result("pretrain_toy", "keep_first_file")["kept"]
    assert manifest.tally.filtered["withdrawn"].count == 1
    assert (manifest.record_format, file.name.rpartition(".")[2]) == ("toy", "toy")
    assert manifest.counts["records"] == file.records > 0
    assert file.url.startswith("toy://bucket/out/store/records/")
