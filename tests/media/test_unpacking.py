"""An archive is unpacked only while there are records to write, and no finished work is done again."""

import subprocess
import time

import psutil
import pytest

from pretrain_ops.sharding import items
from tests.airflow.airflow_home import is_alive, wait_until
from tests.documents.web_server import WebServer
from tests.media.trees import pack, use, write_talks
from tests.pipeline.test_crashes import command, finished
from tests.project import contents, record_files


def unpacked(project):
    return list(project.output.glob("store/text/*/*"))


@pytest.fixture
def archived(project):
    write_talks(project.folder / "talks", 8)
    return use(project, "tedlium", pack(project.folder / "talks", project.folder / "talks.tgz"), shard_mb=0.03)


@pytest.fixture
def passes(tmp_path, monkeypatch):
    """Counts how often an archive is opened, by any process."""
    log, read_members = tmp_path / "passes", items.read_members
    log.touch()

    def counted(*arguments):
        with log.open("a") as file:
            file.write(".")
        return read_members(*arguments)

    monkeypatch.setattr(items, "read_members", counted)
    return lambda: len(log.read_text())


def test_one_pass_leaves_no_copy_and_a_night_without_change_reads_nothing(archived, passes):
    estimate = archived.on_spec("plan").json["estimate"]
    built = archived.build()
    assert (passes(), unpacked(archived)) == (1, [])
    assert (estimate["records"], estimate["bytes"]) == (32, sum(map(len, contents(built).values())))

    assert archived.on_spec("gc").status == 0
    assert (archived.build()["shards"]["built"], passes()) == (0, 1)


def test_a_lost_record_file_is_made_again_from_the_archive(archived, passes):
    before = contents(built := archived.build())
    record_files(built)[-1].write_bytes(b"")

    assert archived.on_spec("plan").json["shards"]["built"] == 1
    again = archived.build()

    assert (again["shards"]["built"], contents(again), unpacked(archived)) == (1, before, [])


def test_a_new_archive_converts_only_the_talk_that_changed(archived):
    archived.build()
    transcript = archived.folder / "talks/stm/talk3.stm"
    transcript.write_text(transcript.read_text().replace("words", "WORDS"))
    pack(archived.folder / "talks", archived.folder / "talks.tgz")

    shards = archived.build()["shards"]

    assert (shards["built"], shards["reused"] > 3, unpacked(archived)) == (1, True, [])


def kill_when(project, has_come):
    with psutil.Popen(command(project, "runner.workers=1"), stdout=subprocess.DEVNULL) as build:
        while is_alive(build) and not has_come():
            time.sleep(0.002)
        workers = build.children()
        build.kill()
    wait_until(lambda: not any(map(is_alive, workers)))
    assert build.returncode == -9


@pytest.mark.system
def test_a_killed_build_resumes_its_download_and_converts_no_shard_again(project):
    write_talks(project.folder / "talks", 60, seconds=20)
    archive = pack(project.folder / "talks", project.folder / "talks.tgz").read_bytes()
    undisturbed = use(project, "tedlium", "talks", shard_mb=0.5).build("output=undisturbed")

    def downloaded():
        return sum(path.stat().st_size for path in project.output.glob("store/downloads/*/.unfinished"))

    with WebServer(archive) as server:
        use(project, "tedlium", server.url.replace("a.jsonl.gz", "talks.tgz"), shard_mb=0.5)
        server.mishaps = [("drop", len(archive) // 2), *[503] * 20]
        kill_when(project, lambda: downloaded() > len(archive) // 3)
        stopped_at, server.mishaps, server.sent = downloaded(), [], []
        kill_when(project, lambda: len(finished(project.output)) >= 5)
        done = finished(project.output)
        built = project.build()

    assert server.sent == [(stopped_at, len(archive))]
    assert 5 <= built["shards"]["reused"] == len(done) < built["shards"]["total"]
    assert done.items() <= finished(project.output).items()
    assert (contents(built), unpacked(project)) == (contents(undisturbed), [])
    assert [path.read_bytes() for path in project.output.glob("store/downloads/*/talks.tgz")] == [archive]
