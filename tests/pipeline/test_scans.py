import os
import re
import shutil

import pytest

from pretrain_ops.pipeline.split import scans
from tests.project import contents, records_id


@pytest.fixture
def read_files(monkeypatch, tmp_path):
    """Gives the names of the files that were scanned since it was last asked. Workers are forked, hence a file."""
    log, scan_file = tmp_path / "scanned", scans.scan_file

    def noting(path, *arguments):
        with log.open("a") as file:
            print(os.path.basename(path), file=file)
        return scan_file(path, *arguments)

    def since_last():
        names = sorted(log.read_text().split()) if log.exists() else []
        log.unlink(missing_ok=True)
        return names

    monkeypatch.setattr(scans, "scan_file", noting)
    return since_last


def test_only_changed_files_are_read_again(project, read_files):
    first = project.build()
    assert read_files() == ["0.txt", "1.txt", "2.txt"]
    project.build("recipe.num_predict=9")
    assert read_files() == []

    (project.folder / "corpus/1.txt").touch()
    touched = project.build()
    assert read_files() == ["1.txt"]
    assert (touched["build_id"], touched["shards"]["built"]) == (first["build_id"], 0)
    assert len(list(project.output.glob("store/scans/*/*"))) == 2


def test_runs_that_join_the_same_scans_in_any_order_write_one_file(tmp_path):
    by_path, written = {path: scans.FileScan.left_out(path, "an image") for path in "ab"}, []
    for order in (by_path, dict(reversed(by_path.items()))):
        scans._join(order, str(tmp_path))
        written.append(scans.scan_files(str(tmp_path)))
    assert written[0] == written[1] != []


def test_an_edit_that_keeps_size_and_modification_time_is_noticed(project):
    first, path = project.build(), project.folder / "corpus/1.txt"
    facts = path.stat()
    with path.open("r+b") as file:
        content = file.read()
        file.seek(0)
        file.write(content.replace(b" the ", b" one ", 1))
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    second = project.build()
    assert second["build_id"] != first["build_id"]
    assert contents(second) == contents(project.build("output=fresh"))


def test_a_copied_corpus_rebuilds_nothing(project):
    first = project.build()
    shutil.copytree(project.folder / "corpus", project.folder / "copy")
    second = project.build("corpus.paths=[copy]")
    assert (records_id(second), second["shards"]["built"]) == (records_id(first), 0)


def test_lost_text_and_damaged_scans_are_made_again(project, read_files):
    project.build("corpus.documents=line")
    read_files()
    next(project.output.glob("store/text/*/*")).unlink()
    project.build("corpus.documents=line")
    assert len(read_files()) == 1

    for path in project.output.glob("store/scans/*/*"):
        path.write_text("{")
    result = project.on_spec("build", "corpus.documents=line")
    assert (result.status, len(read_files())) == (0, 3)
    assert "is damaged" in result.err


def test_a_file_that_changes_while_it_is_read_is_not_used(project, monkeypatch):
    scan_file = scans.scan_file

    def appending(path, *arguments):
        blocks = scan_file(path, *arguments)
        if path.endswith("1.txt"):
            with open(path, "a") as file:
                file.write("the rest of a sentence.\n")
        return blocks

    monkeypatch.setattr(scans, "scan_file", appending)
    result = project.on_spec("build")
    assert result.status == 1
    assert re.search(r"1\.txt changed while it was read", result.err)
    assert not (project.output / "LATEST").exists()


def test_a_trial_on_some_files_forgets_no_others(project, read_files):
    project.build()
    (project.folder / "corpus/0.txt").touch()
    project.on_spec("plan", "corpus.paths=[corpus/0.txt]")
    read_files()
    project.build()
    assert read_files() == []


def test_an_upgrade_reads_the_corpus_again_only_if_the_stage_has_changed(project, read_files, monkeypatch):
    project.build()
    read_files()
    monkeypatch.setattr("pretrain_ops.runners.sdist.package_files", lambda: {"pretrain_ops/new.py": b""})
    project.build()
    assert not read_files()

    monkeypatch.setattr("pretrain_ops.pipeline.split.scans.SPLIT_VERSION", 0)
    assert project.build()["shards"]["built"] == 0
    assert len(read_files()) == 3
