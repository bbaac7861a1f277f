"""Whatever we can make again is sound after one more run."""

import json
import shutil
from pathlib import Path

import pytest

from tests.project import contents
from tests.retention.test_gc import builds
from tests.samples import english_documents

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "still JSON": lambda path: path.write_text(path.read_text().replace('"kind"', '"kinf"')),
    "missing": Path.unlink,
}


@pytest.fixture(autouse=True)
def one_shard(project):
    project.write_corpus("\n\n".join(english_documents()[:4]))


def assert_sound(project):
    for command in (project.run("validate", project.output), project.on_spec("build"), project.on_spec("gc")):
        assert (command.status, " damaged" in command.err) == (0, False), command.err


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("command", ["build", "gc"])
def test_a_damaged_manifest_is_restored(project, damage, command):
    manifest = Path(project.build()["path"], "manifest.json")
    sound = manifest.read_bytes()
    DAMAGE[damage](manifest)

    assert project.on_spec(command).status == 0
    assert manifest.read_bytes() == sound


def test_a_damaged_manifest_without_a_history_is_written_anew(project):
    first = project.build()
    DAMAGE["emptied"](Path(first["path"], "manifest.json"))
    shutil.rmtree(project.output / "store/history")

    assert project.build()["shards"]["built"] == 0
    assert_sound(project)


def test_an_old_builds_damaged_manifest_does_not_stop_keep(project):
    DAMAGE["emptied"](Path(project.build()["path"], "manifest.json"))
    new = project.build_edited("recipe.seed=1", "keep=1")
    assert builds(project) == {new["build_id"]}
    assert all(path.name.startswith(new["build_id"]) for path in project.output.glob("store/history/*"))


def test_a_damaged_history_does_not_make_a_build_the_oldest(project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("time.time", lambda: 1e9)
        project.build_edited("recipe.seed=1")
    newer, newest = (project.build_edited(f"recipe.seed={seed}")["build_id"] for seed in (2, 3))
    DAMAGE["emptied"](project.output / f"store/history/{newer}.json")

    assert project.on_spec("gc", "keep=2").json["kept_builds"] == [newest, newer]


@pytest.mark.parametrize(
    "pattern",
    [
        "store/history/????????????????.json",
        "store/history/*.manifest.json",
        "store/records/*/*.json",
        "store/tokenizers/*",
        "builds/*/spiece-*.model",
        "builds/*/corpus_info.json",
        "builds/*/summary.json",
        "builds/*/report.html",
    ],
)
def test_an_emptied_file_is_written_again(project, pattern):
    first = project.build()
    sound, (path,) = contents(first), project.output.glob(pattern)
    path.write_bytes(b"")
    (project.output / "store/records/validated.json").unlink()

    assert contents(project.build()) == sound
    assert path.stat().st_size
    assert_sound(project)


@pytest.mark.parametrize("name", [f"claims/{'0' * 32}.json", f"unfinished/{'0' * 16}.json"])
def test_a_note_that_a_power_cut_has_emptied_does_not_stop_keep(project, name):
    project.build()
    (project.output / "store" / name).write_bytes(b"")
    new = project.build_edited("recipe.seed=1", "keep=1")
    assert builds(project) == {new["build_id"]}
    assert_sound(project)


@pytest.mark.parametrize(("pattern", "corpus_changes"), [("trained-" + "?" * 16, True), ("*", False)])
def test_a_trained_tokenizer_that_was_cut_short_gets_its_ids_back(project, pattern, corpus_changes):
    def tokenizer(build):
        return next(Path(build["path"]).glob("vocab-*.txt")).read_bytes()

    project.configure(recipe={"kind": "bert", "dupe_factor": 1}, tokenizer={"train": {"vocab_size": 200}})
    sound = tokenizer(project.build())
    for path in project.output.glob(f"store/tokenizers/{pattern}"):
        path.write_bytes(sound[:-50])
    if corpus_changes:
        (project.folder / "corpus/new.txt").write_text(english_documents()[5])

    assert tokenizer(project.build()) == sound
    assert {path.read_bytes() for path in project.output.glob("store/tokenizers/*")} == {sound}


def test_a_shard_of_the_first_release_is_counted_again(project):
    first = project.build()
    (sidecar,) = project.output.glob("store/records/*/*.json")
    sound, counted = contents(first), json.loads(sidecar.read_text())
    old = {key: value for key, value in counted.items() if key != "version"}
    old["tally"] = {key: value for key, value in counted["tally"].items() if key != "text"}
    sidecar.write_text(json.dumps(old))
    index = {"validated": {sidecar.stem: old | {"counts": {"records": old["records"]}}}}
    (project.output / "store/records/validated.json").write_text(json.dumps(index))

    again = project.build()

    assert (again["build_id"], contents(again)) == (first["build_id"], sound)
    assert again["reasons"] == ["all: an earlier release did not count their text"]
    assert json.loads(sidecar.read_text())["tally"] == counted["tally"]
    assert project.build()["shards"]["built"] == 0
