import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from pretrain_ops.documents import transfer
from pretrain_ops.documents.downloads import download, download_folder
from pretrain_ops.documents.listing import current_fingerprint
from pretrain_ops.errors import InputError, RunError
from pretrain_ops.storage import files
from tests.documents.forms import FORMS, plain
from tests.documents.web_server import WebServer
from tests.project import contents
from tests.samples import english_documents

SIZE = 50_000
CONTENT, OTHER = (random.Random(seed).randbytes(SIZE) for seed in (0, 1))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with WebServer(CONTENT) as server:
        yield server


@pytest.fixture
def fetch(server, tmp_path):
    return lambda ending="": Path(download(server.url + ending, str(tmp_path))).read_bytes()


def break_off(server, fetch):
    server.mishaps = [("drop", 20_000), *[503] * transfer.TRIES]
    with pytest.raises(RunError, match="503 Service Unavailable, 7 times in a row"):
        fetch()
    server.mishaps = []


def test_drops_and_busy_answers_are_outlasted_and_no_byte_comes_twice(server, fetch):
    server.mishaps = [503, 429, *[("drop", 5000), 503] * 9]

    assert fetch() == CONTENT
    assert server.sent == [(start, start + 5000) for start in range(0, SIZE, 5000)]


def test_a_server_that_ignores_ranges_is_read_from_the_start(server, fetch):
    server.honours_ranges, server.mishaps = False, [("drop", 20_000), 503, ("drop", 10)]

    assert fetch() == CONTENT
    assert server.sent[-1] == (0, SIZE)


@pytest.mark.parametrize("sends_etag", [True, False])
@pytest.mark.parametrize("framing", ["close", "chunks"])
def test_a_download_without_a_length_that_ends_early_is_resumed(server, fetch, framing, sends_etag):
    server.framing, server.sends_etag, server.mishaps = framing, sends_etag, [("drop", 20_000)]

    assert fetch() == CONTENT
    assert server.sent[-1] == (20_000 - (not sends_etag) * transfer.OVERLAP_BYTES, SIZE)


@pytest.mark.parametrize(("framing", "honours_ranges"), [("close", True), ("chunks", False)])
def test_a_download_without_a_length_that_is_whole_is_kept(server, fetch, caplog, framing, honours_ranges):
    server.framing, server.honours_ranges = framing, honours_ranges

    assert [fetch(), fetch(), server.sent.count((0, SIZE)), caplog.text] == [CONTENT, CONTENT, 1, ""]


def test_a_download_whose_end_nothing_shows_is_warned_of_and_never_relied_on(server, fetch, caplog):
    server.framing, server.honours_ranges, server.mishaps = "close", False, [("drop", 20_000)]

    assert fetch() == CONTENT[:20_000]
    assert "would go unnoticed" in caplog.text
    assert fetch() == CONTENT


@pytest.mark.parametrize(("refusals", "is_warned_of"), [(2, False), (transfer.TRIES, True)])
def test_a_whole_download_outlasts_a_server_that_fails_when_asked_its_size(
    server, fetch, caplog, refusals, is_warned_of
):
    server.framing, server.mishaps = "close", [None, *[500] * refusals]

    assert (fetch(), "would go unnoticed" in caplog.text) == (CONTENT, is_warned_of)


def test_a_server_that_never_gets_further_is_given_up(server, fetch, tmp_path):
    server.honours_ranges, server.mishaps = False, [("drop", 20_000)] * 20
    with pytest.raises(RunError, match="7 times in a row"):
        fetch()

    assert not list(tmp_path.rglob("a.jsonl.gz"))


@pytest.mark.parametrize(("sends_etag", "start"), [(True, 20_000), (False, 20_000 - transfer.OVERLAP_BYTES)])
def test_a_later_run_resumes(server, fetch, sends_etag, start):
    server.sends_etag = sends_etag
    break_off(server, fetch)

    assert fetch() == CONTENT
    assert server.sent == [(0, 20_000), (start, SIZE)]


@pytest.mark.parametrize("sends_etag", [True, False])
@pytest.mark.parametrize("changed", [OTHER, b"shorter"], ids=["same size", "shorter"])
def test_two_versions_are_never_joined(server, fetch, sends_etag, changed):
    server.sends_etag = sends_etag
    break_off(server, fetch)
    server.content = changed

    assert fetch() == changed


def test_only_a_changed_file_or_a_damaged_copy_is_fetched_again(server, fetch, tmp_path):
    assert [fetch(), fetch(), len(server.sent)] == [CONTENT, CONTENT, 1]
    server.content = OTHER
    assert fetch() == OTHER

    Path(download_folder(server.url, str(tmp_path)), "a.jsonl.gz").write_bytes(b"cut")
    assert [fetch(), len(server.sent)] == [OTHER, 3]

    Path(download_folder(server.url, str(tmp_path)), ".finished.json").write_bytes(b"")
    assert [fetch(), fetch(), len(server.sent)] == [OTHER, OTHER, 4]


@pytest.mark.parametrize("habit", ["honours_conditions", "sends_etag"])
def test_the_copy_stays_as_it_is_when_a_plain_server_sends_the_same_again(server, tmp_path, caplog, habit):
    setattr(server, habit, False)
    before = current_fingerprint(download(server.url, str(tmp_path)))

    assert current_fingerprint(download(server.url, str(tmp_path))) == before
    assert (f"#sha256={hashlib.sha256(CONTENT).hexdigest()}" in caplog.text) == (habit == "sends_etag")


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_a_checksum_is_checked_and_then_spares_every_request(server, fetch, algorithm):
    right, wrong = (hashlib.new(algorithm, content).hexdigest() for content in (CONTENT, OTHER))
    with pytest.raises(InputError, match=f"checksum {right}, but corpus.paths says {wrong}"):
        fetch(f"#{algorithm}={wrong}")
    assert fetch(f"?signature=1#{algorithm}={right}") == CONTENT

    server.mishaps = [404]
    assert fetch(f"?signature=2#{algorithm}={right.upper()}") == CONTENT


@pytest.mark.parametrize(("status", "fix"), [(404, "Correct the address"), (403, "netrc")])
def test_a_lasting_refusal_is_not_tried_again(server, fetch, status, fix):
    server.mishaps = [status]
    with pytest.raises(InputError, match=f"answered {status}.*{fix}"):
        fetch()


def test_a_web_page_is_no_corpus(server, fetch):
    server.content = b"<!DOCTYPE html>\n<title>Sign in</title>"
    with pytest.raises(InputError, match="is a web page"):
        fetch()


def test_a_file_that_will_not_fit_is_refused_before_it_is_fetched(fetch, monkeypatch):
    monkeypatch.setattr(transfer.shutil, "disk_usage", lambda _: SimpleNamespace(free=999))
    with pytest.raises(RunError, match=r"needs 50\.0 kB more.*999 Bytes free"):
        fetch()


def test_two_runs_share_one_download(server, fetch):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fetch, ["", ""])) == [CONTENT, CONTENT]

    assert len(server.sent) == 1


def test_an_output_in_a_bucket_keeps_the_download(server, gcs, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    server.mishaps = [("drop", 20_000)]
    location, again = (download(server.url, gcs.url("out")) for _ in range(2))

    assert location == again == f"{download_folder(server.url, gcs.url('out'))}/a.jsonl.gz"
    assert (files.read_bytes(location), len(server.sent)) == (CONTENT, 2)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_build_from_the_web_equals_one_from_a_disk_and_shows_no_token(server, project):
    documents = english_documents()[:20]
    project.write_corpus(plain(documents))
    local = project.build("output=local")
    server.content, server.mishaps = FORMS["a.jsonl.gz"](documents), [503, ("drop", 999)]
    project.configure(corpus={"paths": f"{server.url}?token=hunter2", "shard_mb": 0.1})
    first, second = project.on_spec("build"), project.build()

    assert contents(first.json) == contents(local)
    assert (second["shards"]["built"], len(server.sent)) == (0, 2)
    assert json.loads(Path(second["path"], "manifest.json").read_text())["inputs"][0]["url"] == f"{server.url}?..."
    stored = b"".join(path.read_bytes() for path in project.output.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + first.err.encode()
