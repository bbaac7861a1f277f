"""A build's id covers what its manifest says, and the same records are neither written nor trained on twice."""

import json
import shutil
from pathlib import Path

import pytest

from pretrain_ops.store.build_ids import identified
from pretrain_ops.store.manifest import Manifest
from tests.pipeline.test_training_runs import Nights
from tests.recipes.examples import set_up
from tests.retention.test_gc import builds
from tests.samples import english_documents

FIRST_RELEASE = next(Path(__file__).parents[1].glob("docs/format-1/out/builds/*/manifest.json"))
TOKENLESS = "\ufffd\ufffd"


@pytest.fixture(autouse=True)
def small_corpus(project):
    set_up(project, "bert").configure(validation={"max_dropped_rate": 1})
    write(project, 0)


def write(project, number):
    project.write_corpus("\n\n".join([*english_documents()[:4], TOKENLESS, f"Night {number}."]) + "\n")


def rename(project, name):
    (file,) = (project.folder / "corpus").iterdir()
    return file.rename(file.with_name(name))


def manifest_of(build):
    return json.loads(Path(build["path"], "manifest.json").read_text())


def test_a_renamed_file_gives_a_new_build_that_names_it_and_writes_no_record(project):
    first = project.build()
    rename(project, "renamed.txt")
    second = project.build()

    assert project.latest_id == second["build_id"] != first["build_id"]
    assert second["reasons"] == ["0 of 1 shards: a file was renamed to corpus/renamed.txt"]
    manifest = manifest_of(second)
    assert manifest["records_id"] == manifest_of(first)["records_id"]
    assert [file["name"] for file in manifest["inputs"]] == ["corpus/renamed.txt"]
    assert manifest["tally"]["dropped"]["no tokens"]["count"] == 1
    for name in ("manifest.json", "report.html"):
        assert "0.txt" not in Path(second["path"], name).read_text()
    assert "renamed.txt" in manifest["tally"]["dropped"]["no tokens"]["ids"][0]


def test_a_project_keeps_its_id_in_another_folder(project, tmp_path_factory):
    (project.folder / "corpus/rows.jsonl").write_text('{"text": "A sound row."}\n{"text": broken}\n')
    project.configure(corpus={"paths": ["corpus"], "documents": "blank_line", "on_error": "skip"})
    elsewhere = shutil.copytree(project.folder, tmp_path_factory.mktemp("a") / "deeper/place")
    here, there = project.build(), project.run("build", elsewhere / "spec.yaml", "--json").json

    assert len(manifest_of(here)["tally"]["dropped"]) == 2
    assert (here["build_id"], there["shards"]["reused"]) == (there["build_id"], 0)


def test_a_row_that_is_dropped_for_another_reason_gives_another_build(project):
    project.configure(corpus={"paths": ["corpus"], "on_error": "skip"})
    manifests = []
    for last_row in ('{"text": broken}', '{"text": "    "}'):
        rows = [json.dumps({"text": text}) for text in english_documents()[:4]]
        project.write_corpus("\n".join([*rows, last_row]) + "\n", suffix="jsonl")
        manifests.append(manifest_of(project.build()))
    first, second = manifests
    assert (first["inputs"][0]["bytes"], first["records_id"]) == (second["inputs"][0]["bytes"], second["records_id"])
    assert first["build_id"] != second["build_id"]


def test_the_records_id_is_the_first_releases_build_id():
    manifest = Manifest.load(str(FIRST_RELEASE))
    assert identified(manifest, "/data").records_id == manifest.records_id == FIRST_RELEASE.parent.name


def test_renames_push_no_other_records_out_of_keep(project):
    project.configure(keep=2)
    older = project.build()
    write(project, 1)
    project.build()
    for name in ("monday.txt", "tuesday.txt"):
        rename(project, name)
        newest = project.build()

    assert builds(project) == {older["build_id"], newest["build_id"]}
    assert all(project.run("validate", build["path"]).status == 0 for build in (older, newest))


def test_going_back_to_an_earlier_corpus_makes_its_build_the_newest(project):
    project.configure(keep=2)
    ids = []
    for number in (0, 1, 0, 2):
        write(project, number)
        ids.append(project.build()["build_id"])
        assert project.latest_id == ids[-1]
    assert ids[0] == ids[2]
    assert builds(project) == {ids[0], ids[3]}


def test_a_rename_hides_no_loss_of_text(project):
    project.build()
    rename(project, "renamed.txt")
    project.build()
    rename(project, "shorter.txt").write_text(english_documents()[0])
    assert "The corpus has shrunk" in project.on_spec("build").err


@pytest.mark.parametrize("settings", [{}, {"model_dir": "model", "on_new_build": "continue"}])
def test_the_same_records_are_not_trained_on_again(project, settings):
    project.configure(keep=1)
    nights = Nights(project, **settings)
    model_dir, _ = nights.run()
    rename(project, "renamed.txt")
    assert nights.run().endswith(f"The model is in {model_dir}")

    write(project, 1)
    assert nights.run()[0] != model_dir
    write(project, 0)
    assert nights.run().endswith(f"The model is in {model_dir}")


def test_a_training_that_the_first_release_noted_is_not_repeated(project):
    nights = Nights(project)
    model_dir, _ = nights.run()
    (note,) = project.output.glob("store/trainings/*.json")
    note.write_text(note.read_text().replace("records_id", "build_id"))
    assert nights.run().endswith(f"The model is in {model_dir}")
