"""`train` says when a new build would differ from the one that it trains on, and only then."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

from pretrain_ops.pipeline.train import corpus_changes
from tests.samples import english_documents

TRAINING = {"kind": "command", "command": [sys.executable, "-c", "pass"]}


@pytest.fixture
def corpus(project):
    project.write_corpus(*english_documents()[:3])
    project.configure(training=TRAINING)
    project.build()
    return project.folder / "corpus"


def warnings(project, *overrides):
    result = project.on_spec("train", *overrides)
    assert result.status == 0, result.err
    return "\n".join(line for line in result.err.splitlines() if "build" in line.lower() and "Running" not in line)


def edit_in_place(path):
    path.write_text(path.read_text().replace(" the ", " one ", 1))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda corpus: (corpus / "1.txt").write_text("Less.\n"), "corpus/1.txt changed"),
        (lambda corpus: edit_in_place(corpus / "1.txt"), "corpus/1.txt changed"),
        (lambda corpus: (corpus / "new.txt").write_text("More.\n"), "corpus/new.txt added"),
        (lambda corpus: (corpus / "0.txt").unlink(), "corpus/0.txt removed"),
    ],
)
def test_changed_files_are_named_until_the_next_build(project, corpus, change, said):
    change(corpus)
    assert f"The corpus has changed since build {project.latest_id}: {said}." in warnings(project)
    project.build("validation.max_shrink=1")
    assert not warnings(project)


def test_files_that_were_touched_or_renamed_have_not_changed(project, corpus):
    (corpus / "0.txt").touch()
    (corpus / "2.txt").rename(corpus / "3.txt")
    assert not warnings(project)


def test_a_large_corpus_is_not_read_to_find_out(project, corpus, monkeypatch):
    monkeypatch.setattr(corpus_changes, "MOST_BYTES_READ", 0)
    monkeypatch.delattr(corpus_changes, "scan_corpus")
    assert not warnings(project)
    (corpus / "0.txt").touch()
    assert f"1 file edited, copied or moved, such as {corpus}/0.txt" in warnings(project)
    project.build()
    assert not warnings(project)


def test_training_goes_on_without_the_corpus(project, corpus):
    shutil.rmtree(corpus)
    assert "matches no file" in warnings(project)


def test_a_setting_that_gave_the_same_build_is_no_difference(project, corpus):
    project.configure(corpus=project.spec["corpus"] | {"format": "text"})
    assert "corpus.format auto, not text" in warnings(project)
    project.build()
    assert not warnings(project)


@pytest.mark.parametrize(
    ("edits", "difference"),
    [
        ([], None),
        (["corpus.documents=blank_line", "corpus.sentences=line", "recipe.split_long_lines=false"], None),
        (["corpus.documents=line"], "corpus.documents blank_line, not line"),
        (["recipe.max_predictions_per_seq=null"], None),
        (["recipe.max_predictions_per_seq=null", "recipe.masked_lm_prob=0.3"], "max_predictions_per_seq 3, not 5"),
    ],
)
def test_a_build_of_the_first_release_is_called_that_and_its_spec_is_not_called_changed(project, edits, difference):
    shutil.copytree(Path(__file__).parents[1] / "docs/format-1", project.folder, dirs_exist_ok=True)
    project.spec = yaml.safe_load(project.spec_path.read_text())
    project.configure(training={"kind": "command", "command": [*TRAINING["command"], "{build}"]})

    result = project.run("train", project.edited_spec(*edits))

    assert result.status == 0, result.err
    assert "was made by another release" in result.err
    assert difference in result.err if difference else "other settings" not in result.err
    assert "The corpus" not in result.err
