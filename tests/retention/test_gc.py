import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from pretrain_ops.pipeline.validate import validate_records as publish
from pretrain_ops.retention import collect as retention
from pretrain_ops.retention.ownership import SECONDS_KEPT
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Output
from pretrain_ops.store.output_locks import using
from tests.pipeline.tasks import DagRun
from tests.project import PROGRAM, contents


def builds(project):
    return {path.name for path in project.output.glob("builds/*")}


def stored(project):
    return len(list(project.output.glob("store/records/*/*.tfrecords")))


def gc(project, *overrides):
    result = project.on_spec("gc", *overrides)
    assert result.status == 0, result.err
    return result.json


def test_keep_leaves_the_builds_that_were_published_last(project):
    project.configure(keep=2)
    first, second, _, third = (project.build_edited(f"recipe.seed={seed}") for seed in (1, 2, 1, 3))

    assert builds(project) == {first["build_id"], third["build_id"]}
    assert stored(project) == 2 * second["shards"]["total"]
    assert project.run("validate", first["path"]).status == 0
    assert project.build_edited("recipe.seed=1")["shards"]["built"] == 0


def test_without_keep_every_build_stays(project):
    made = {project.build_edited(f"recipe.seed={seed}")["build_id"] for seed in range(4)}
    assert gc(project)["files"] == 0
    assert builds(project) == made

    size = sum(path.stat().st_size for path in project.output.glob("store/records/*/*.tfrecords"))
    size += sum(
        path.stat().st_size
        for name in ("spiece.model", "tokenizer.json")
        for path in project.output.glob(f"builds/*/{name}")
    )
    collected = gc(project, "keep=1")
    assert len(collected["removed_builds"]) == 3
    assert collected["bytes"] == pytest.approx(size * 3 / 4, rel=0.1)


def test_nothing_that_we_did_not_write_is_removed(project):
    old, new = project.build_edited("recipe.seed=1"), project.build()
    theirs = [
        project.output / name
        for name in (
            "notes.txt",
            "builds/mine/manifest.json",
            f"builds/{'0' * 16}/tfrecords/train.tfrecord",
            f"builds/{old['build_id']}/tfrecords/notes.txt",
            "store/records/ab/notes.json",
            "store/text/README",
            "store/running/notes.lock",
            "models/any/checkpoint",
        )
    ]
    leftover = project.output / f"store/records/ab/.{'0' * 16}.partial"
    for path in (*theirs, leftover):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")

    assert gc(project, "keep=1")["kept_builds"] == [new["build_id"]]
    assert all(path.exists() for path in theirs)
    assert not leftover.exists()
    assert [path.name for path in Path(old["path"]).rglob("*.*")] == ["notes.txt"]


def test_what_killed_runs_left_is_removed_once_nothing_can_be_using_it(project):
    project.configure(curate=["dedup_exact"])
    project.build()
    [result] = project.output.glob("store/duplicates/*/found")
    in_use = project.output / f"store/tokenizers/.{'1' * 16}.partial"
    expired = [project.output / f"store/{folder}/.{'0' * 16}.partial" for folder in ("claims", "tokenizers")]
    left = [result.with_name("found-0-group-0"), *expired]
    for path in (in_use, *left):
        path.touch()
    for path in expired:
        os.utime(path, (time.time() - SECONDS_KEPT - 1,) * 2)

    gc(project)
    assert [path.exists() for path in (result, in_use, *left)] == [True, True, False, False, False]


def test_a_build_that_broke_off_is_kept_until_the_command_publishes_another(project, monkeypatch):
    total = project.build()["shards"]["total"]
    with monkeypatch.context() as patch:
        patch.setattr(publish, "folder_problems", lambda *_: sys.exit(9))
        assert project.on_spec("build", "recipe.seed=1").status == 9
    assert len(builds(project)) == 2

    gc(project)
    assert (len(builds(project)), stored(project)) == (1, 2 * total)
    project.build()
    assert (gc(project)["unfinished_runs"], stored(project)) == (1, 2 * total)
    copy = shutil.copytree(project.output, project.folder / "copy")
    assert project.run("gc", project.spec_path, f"--set=output={copy}", "--unfinished").status == 0
    assert len(list(copy.glob("store/records/*/*.tfrecords"))) == total

    project.build_edited("recipe.seed=2", "keep=1")
    assert stored(project) == total


def test_a_removal_that_broke_off_is_finished_by_the_next(project, monkeypatch):
    project.build_edited("recipe.seed=1")
    kept = project.build()
    with monkeypatch.context() as patch:
        patch.setattr(retention, "_remove_contents", lambda *_: sys.exit(9))
        assert project.on_spec("gc", "keep=1").status == 9
    gc(project)
    assert builds(project) == {kept["build_id"]}


def test_nothing_goes_while_a_build_runs(project):
    project.build_edited("recipe.seed=1"), project.build()
    with using(Output(str(project.output))):
        assert "A build is running" in gc(project, "keep=1")["postponed"]
    assert len(builds(project)) == 2


def test_a_damaged_manifest_that_cannot_be_restored_stops_gc(project):
    build = project.build()
    Path(build["path"], "manifest.json").write_text("{}")
    shutil.rmtree(project.output / "store/history")
    assert project.on_spec("gc").status == 1
    assert stored(project) == build["shards"]["total"]


def test_a_run_keeps_its_work_between_tasks_for_two_weeks(project, monkeypatch):
    project.configure(corpus={"paths": ["corpus"], "shard_mb": 0.1, "documents": "line"}, keep=1)
    dag_run = DagRun(load_spec(project.spec_path))
    monkeypatch.setattr(
        "pretrain_ops.pipeline.generate.generate_tfrecords.supervisor",
        type("InATask", (), {"get": staticmethod(object)}),
    )
    dag_run.run("prepare_tokenizer", "split_corpus")
    project.build_edited("corpus.documents=blank_line")
    dag_run.run("generate_tfrecords")
    total = project.build_edited("corpus.documents=blank_line")["shards"]["total"]
    assert not list(project.output.glob("store/text/*/*"))
    assert stored(project) > total

    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda now=time.time: now() + SECONDS_KEPT + 1)
        copy = project.folder / "copy"
        shutil.copytree(project.output, copy)
        gc(project, f"output={copy}")
    assert len(list(copy.glob("store/records/*/*.tfrecords"))) == total
    assert not list(copy.glob("store/results/*"))

    result = dag_run.run("validate_records")
    assert project.run("validate", result["path"]).status == 0


def test_a_build_stays_while_it_is_trained_on(project):
    rebuild = [*PROGRAM, "build", str(project.edited_spec("recipe.seed=1", "keep=1"))]
    project.configure(keep=1, training={"kind": "command", "command": rebuild})
    first = project.build()
    sound = contents(first)

    assert project.on_spec("train").status == 0
    assert (len(builds(project)), contents(first)) == (2, sound)
    assert gc(project)["removed_builds"] == [first["build_id"]]


def test_keep_on_cloud_storage(project, gcs):
    project.configure(output=gcs.url("out"), keep=1, copy_records=True)
    old, new = project.build_edited("recipe.seed=1"), project.build()

    names = [name for name, _ in retention.files.walk(gcs.url("out"))]
    assert not [name for name in names if old["build_id"] in name or name.endswith(".lock")]
    assert sum(name.startswith("store/") and name.endswith(".tfrecords") for name in names) == new["shards"]["total"]
    assert project.run("validate", gcs.url("out")).status == 0
