"""`keep` and `gc` leave a build that is being read."""

import errno
import gc
import multiprocessing
import shutil
import subprocess
import sys

import pytest

import pretrain_ops
from pretrain_ops.storage import leases
from tests.samples import english_documents


@pytest.fixture
def first(project):
    project.write_corpus("\n\n".join(english_documents()[:4]))
    project.configure(keep=1)
    return project.build()


def removed(project):
    return project.on_spec("gc").json["removed_builds"]


@pytest.mark.parametrize("place", ["here", "on Cloud Storage"])
def test_a_build_stays_from_the_call_to_the_last_batch(project, first, place, request, monkeypatch):
    if place != "here":
        monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.1)
        project.configure(output=request.getfixturevalue("gcs").url("out"))
        first = project.build()
    output = first["path"].rsplit("/", 2)[0]
    batches = pretrain_ops.read_records(output, epochs=2)

    project.build_edited("recipe.seed=1")

    assert sum(len(batch["input"]) for batch in batches) == 2 * first["splits"]["train"]["records"]
    assert removed(project) == [first["build_id"]]


@pytest.mark.parametrize(
    "start",
    [
        lambda path: pretrain_ops.read_records(path, epochs=None),
        lambda path: iter(pretrain_ops.load_dataset(path, epochs=None).take(100)),
    ],
    ids=["read_records", "load_dataset"],
)
def test_a_build_stays_until_its_reader_is_dropped(project, first, start):
    batches = start(first["path"])
    next(batches)
    gc.collect()
    project.build_edited("recipe.seed=1")
    assert not removed(project)
    assert len(next(batches)["input"])

    del batches
    gc.collect()
    assert removed(project) == [first["build_id"]]


def test_a_killed_reader_keeps_nothing(project, first):
    code = "import sys, pretrain_ops; batches = pretrain_ops.read_records(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, project.output], **pipes) as reader:
        reader.stdout.readline()
        project.build_edited("recipe.seed=1")
        assert not removed(project)
        reader.kill()
    assert removed(project) == [first["build_id"]]
    assert not list(project.output.glob("store/running/*"))


def test_a_forked_worker_that_reads_to_the_end_leaves_its_parents_claim(project, first):
    batches = pretrain_ops.read_records(project.output)
    worker = multiprocessing.get_context("fork").Process(target=list, args=(batches,))
    worker.start()
    worker.join()
    project.build_edited("recipe.seed=1")
    assert list(batches)


@pytest.mark.parametrize("fault", [errno.EROFS, errno.EACCES, errno.ENOSPC])
def test_an_output_that_cannot_be_written_to_is_read(project, first, monkeypatch, fault):
    def refuse(path, mode):
        raise OSError(fault, "cannot write", path)

    monkeypatch.setattr(leases, "open", refuse, raising=False)  # Root may write anywhere.
    assert list(pretrain_ops.read_records(project.output))


def test_nothing_is_written_beside_a_build_that_was_copied_out(project, first):
    copy = shutil.copytree(first["path"], project.folder / "elsewhere/builds/copy")
    assert list(pretrain_ops.read_records(copy))
    assert [path.name for path in (project.folder / "elsewhere").iterdir()] == ["builds"]
