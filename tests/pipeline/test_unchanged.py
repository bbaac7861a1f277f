"""A build that finds no change skips its stages. It must notice all that they would have."""

import shutil
from pathlib import Path

import pytest

from pretrain_ops.pipeline import whole_build
from pretrain_ops.pipeline.split.stage import Split
from pretrain_ops.store.history import last_publication
from pretrain_ops.store.output import Build, Output
from tests.project import contents, flip_a_byte

OURS = [
    "store/records/*/*.tfrecords",
    "store/records/*/*.json",
    "store/records/validated.json",
    "store/index/*.json",
    "store/index/*/*.documents",
    "store/index/*/*.origins",
    "store/text/*/*",
    "store/history/*.manifest.json",
    "builds/*/tfrecords/*.tfrecord",
    "builds/*/manifest.json",
    "builds/*/report.html",
    "builds/*/summary.json",
    "builds/*/*.model",
    "LATEST",
]


@pytest.fixture
def project(project):
    project.write_corpus('{"text": "The boat left the harbour at night."}\n' * 20, suffix="jsonl")
    (project.folder / "corpus/photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    project.configure(corpus={"paths": ["corpus"]}, recipe={"kind": "packed", "seq_len": 16}, runner={"workers": 1})
    return project


@pytest.fixture
def splits(monkeypatch):
    """This has an entry for each time that the stages ran."""
    calls, run = [], Split.run
    monkeypatch.setattr(Split, "run", lambda *arguments: calls.append(1) or run(*arguments))
    return calls


def test_it_gives_the_stages_answer_and_warnings_without_them(project, splits):
    build = Build(project.build()["path"])
    read_at = last_publication(Output(str(project.output)), build).corpus_read_at
    quick = project.on_spec("build")
    assert len(splits) == 1
    assert last_publication(Output(str(project.output)), build).corpus_read_at > read_at

    receipt = next(project.output.glob("store/history/*.receipt.json"))
    receipt.write_text(receipt.read_text().replace('"records":', '"records":1'))
    slow = project.on_spec("build")
    assert (len(splits), quick.json) == (2, slow.json)
    assert "photo.png" in quick.err
    assert set(quick.err.splitlines()) <= set(slow.err.splitlines())


def test_every_lost_file_is_restored(project, splits):
    before = contents(project.build())
    for pattern in OURS:
        lost = next(project.output.glob(pattern))
        lost.unlink()
        assert (contents(project.build()), lost.exists()) == (before, True), pattern
        splits.clear()
        project.build()
        assert not splits, pattern


def test_a_build_names_the_file_that_it_restores(project):
    first = project.run("build", project.spec_path)
    lost = next(project.output.glob("builds/*/tfrecords/*.tfrecord*"))
    lost.unlink()
    assert "lacks" not in first.err
    assert f"Adding 1 file that the build lacks, such as {lost}" in project.run("build", project.spec_path).err


def test_a_damaged_record_file_is_written_again_and_a_stray_one_is_refused(project):
    first = project.build()
    before, path = contents(first), Path(first["splits"]["train"]["files"][0])
    flip_a_byte(path)
    again = project.build()
    assert (again["shards"]["built"], contents(again)) == (1, before)

    path.with_name("stray.tfrecord").touch()
    assert "stray.tfrecord" in project.on_spec("build").err


def test_a_truncated_file_is_restored(project):
    project.configure(recipe={"kind": "tokens"}, record_format="megatron")
    build = Path(project.build()["path"])
    for pattern in ("tfrecords/*.bin", "tfrecords/*.idx", "*.model", "manifest.json"):
        path = next(build.glob(pattern))
        content = path.read_bytes()
        path.write_bytes(content[:-8])
        project.build()
        assert path.read_bytes() == content, pattern


def test_deleted_scans_or_another_release_run_the_stages(project, splits, monkeypatch):
    project.build()
    shutil.rmtree(project.output / "store/scans")
    project.build()
    assert len(splits) == 2

    monkeypatch.setattr(whole_build, "VERSION", "99.0.0")
    project.build()
    assert len(splits) == 3


def test_an_edit_to_the_tokenizer_or_a_blocklist_gives_its_build(project, splits):
    project.write_corpus(
        '{"id": "a", "text": "The boat left."}\n{"id": "b", "text": "The fox left."}\n', suffix="jsonl"
    )
    vocabulary, blocklist = project.folder / "vocab.txt", project.folder / "blocked.txt"
    vocabulary.write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nboat\nfox\nleft\n.\n")
    blocklist.write_text("a\n")
    curate = [{"blocklist": {"path": "blocked.txt"}}]
    project.configure(tokenizer={"path": "vocab.txt"}, recipe={"kind": "bert"}, curate=curate)
    first = contents(project.build())
    assert (contents(project.build()), len(splits)) == (first, 1)
    shutil.rmtree(project.output / "store/scans")
    assert contents(project.build()) == first
    assert any(project.output.glob("store/scans/*/*.json"))

    vocabulary.write_text(vocabulary.read_text().replace("the\nboat", "boat\nthe"))
    second = contents(project.build())
    blocklist.write_text("b\n")
    assert first != second != contents(project.build())


def test_each_change_to_the_corpus_or_the_settings_gives_its_build(project):
    first, added = project.build()["build_id"], project.folder / "corpus/added.jsonl"
    added.write_text('{"text": "A fox rowed north."}\n')
    second = project.build()["build_id"]
    added.write_text('{"text": "A fox rowed south."}\n')
    third = project.build()["build_id"]
    added.unlink()
    assert project.build()["build_id"] == first
    assert len({first, second, third, project.build_edited("recipe.seq_len=8")["build_id"]}) == 4
