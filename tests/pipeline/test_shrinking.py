"""A corpus that has lost part of its text fails, unless the spec asked for less."""

import json
import shutil
from pathlib import Path

import pytest

from tests.retention.test_gc import builds
from tests.samples import english_lines


@pytest.fixture
def good(project):
    """A build of five partitions of nearly one size, whose rows have a long text and a short one."""
    lines = [line[:40].ljust(40, ".") for line in english_lines()[:500]]
    rows = [json.dumps({"text": " ".join([line] * 4), "title": line}) + "\n" for line in lines]
    project.write_corpus(*("".join(rows[part::5]) for part in range(5)), suffix="jsonl")
    project.configure(corpus={"paths": ["corpus/*.jsonl"]}, keep=1)
    return project.build()["build_id"]


def lose(folder, *numbers):
    for number in numbers:
        (folder / f"{number}.jsonl").unlink()


def is_refused(project, *edits):
    result = project.run("build", project.edited_spec(*edits))
    assert result.status == ("The corpus has shrunk" in result.err), result.err
    return bool(result.status)


def test_lost_partitions_fail_until_they_are_accepted_once(project, good):
    lose(project.folder / "corpus", 1, 3)

    assert "has shrunk by 40%" in project.on_spec("plan").json["problems"][0]
    refused = project.on_spec("build")
    assert (refused.status, project.latest_id, builds(project)) == (1, good, {good})
    assert "--set validation.max_shrink=1" in refused.err

    accepted = project.build("validation.max_shrink=1")
    assert accepted["shards"]["built"] == 0
    assert project.build()["build_id"] == accepted["build_id"] == project.latest_id != good


@pytest.mark.parametrize(("rows_left", "fails"), [(55, False), (45, True)])
def test_the_limit_is_a_tenth(project, good, rows_left, fails):
    partition = project.folder / "corpus/2.jsonl"
    partition.write_text("".join(partition.read_text().splitlines(keepends=True)[:rows_left]))
    assert is_refused(project) == fails


@pytest.mark.parametrize(
    "edit", ["corpus.paths=corpus/[01].jsonl", "corpus.paths=[corpus/0.jsonl]", "corpus.text_field=title"]
)
def test_a_shrink_that_the_spec_asks_for_passes(project, good, edit):
    assert not is_refused(project, edit)
    assert project.latest_id != good


@pytest.mark.parametrize(
    "edit", ["recipe.seed=1", "corpus.paths=corpus", "corpus.paths=corpus/[0-3].jsonl", "corpus.text_field=title"]
)
def test_a_change_of_the_spec_does_not_excuse_lost_files(project, good, edit):
    lose(project.folder / "corpus", 1, 3)
    assert is_refused(project, edit)


def test_files_are_missed_after_the_corpus_was_renamed(project, good):
    renamed = (project.folder / "corpus").rename(project.folder / "renamed")
    assert project.build_edited("corpus.paths=renamed")["shards"]["built"] == 0
    lose(renamed, 1, 3)
    assert is_refused(project, "corpus.paths=renamed")


def test_files_that_are_lost_while_the_corpus_moves_are_missed(project, good):
    lose((project.folder / "corpus").rename(project.folder / "renamed"), 1, 3)
    assert is_refused(project, "corpus.paths=renamed")


def test_files_are_missed_after_the_whole_project_was_moved(project, good, tmp_path_factory):
    moved = shutil.copytree(project.folder, tmp_path_factory.mktemp("elsewhere") / "moved")
    lose(moved / "corpus", 1, 3)
    assert "The corpus has shrunk" in project.run("build", moved / "spec.yaml").err


def test_an_experiment_is_compared_with_its_own_last_build(project, good):
    project.build("recipe.seed=1")
    lose(project.folder / "corpus", 1, 3)
    assert "The corpus has shrunk" in project.on_spec("build", "recipe.seed=1").err


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.write_text(""), lambda path: path.write_text("0123456789abcdef\n")],
    ids=["missing", "empty", "no such build"],
)
def test_without_a_sound_latest_the_history_is_compared_with(project, good, damage):
    project.build("corpus.paths=corpus/0.jsonl")
    damage(project.output / "LATEST")
    lose(project.folder / "corpus", 1, 3)

    assert is_refused(project)
    assert project.latest_id == good
    assert project.run("validate", project.output).status == 0
