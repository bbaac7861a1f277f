"""The store for gs://, when the service pages, throttles, refuses and breaks off."""

import math
import os
import random

import pytest

from pretrain_ops.documents.listing import find_files
from pretrain_ops.errors import InputError, RunError
from pretrain_ops.storage import files, gcs_client, object_reader, store_for
from pretrain_ops.storage import gcs as storage
from pretrain_ops.store.keys import Checksum, key_of
from pretrain_ops.store.shards import ShardStore
from tests.faults import CUT_REPLY, DROP, LOSE_REPLY

LARGE = random.Random(0).randbytes(9 << 20)  # Above 8 MiB an upload is resumable.

OPERATIONS = {
    "exists": files.exists,
    "is_file": files.is_file,
    "list": files.list_names,
    "read": files.read_bytes,
    "open": files.open_to_read,
    "write": lambda url: files.write_bytes(url, b"new"),
    "remove": files.remove,
    "copy": lambda url: files.link(url, f"{url}-copy"),
    "glob": lambda url: find_files([f"{url}/*.txt"], "/out"),
}


def test_listings_take_every_page_and_pass_over_folder_markers(gcs):
    gcs.page_size = 2
    for name in ("", "a.txt", "b.txt", "c/", "c/d.txt", "e/f/g.txt", "h.txt"):
        gcs.put(f"gs://bucket/in/{name}", b"" if not name.endswith("txt") else b"text")
    gcs.put("gs://bucket/input.txt", b"a neighbour with the same prefix")
    gcs.fail(503, "list", after=2)

    def found(pattern):
        return [file.path.removeprefix("gs://bucket/in/") for file in find_files([gcs.url(pattern)], "/out")]

    assert files.list_names(gcs.url("in")) == ["a.txt", "b.txt", "c", "e", "h.txt"]
    assert found("in") == found("in/**/*.txt") == ["a.txt", "b.txt", "c/d.txt", "e/f/g.txt", "h.txt"]
    assert found("in/*/*.txt") == ["c/d.txt"]


def test_removing_a_folder_leaves_its_neighbours(gcs):
    kept = [gcs.put(gcs.url(name), b"") for name in ("a1/b", "a[1]x")]
    for name in ("a[1]/b", "a[1]/c/d"):
        gcs.put(gcs.url(name), b"")
    store_for(gcs.url()).remove_folder(gcs.url("a[1]"))
    assert gcs.urls() == kept


def test_what_others_write_is_seen_at_once(gcs):
    assert (files.list_names(gcs.url("a")), files.exists(gcs.url("a/b"))) == ([], False)
    gcs.put(gcs.url("a/b"), b"")
    assert (files.list_names(gcs.url("a")), files.exists(gcs.url("a/b"))) == (["b"], True)


@pytest.mark.parametrize("gcs", ["strict", "plain"], indirect=True)
def test_any_bytes_under_any_name_come_back(gcs):
    for content in (b"", b"\r", b"\r\n--\n\r\n", bytes(range(256)), LARGE):
        url = gcs.url("caf\xe9 #1?%2F+.json")
        files.write_bytes(url, content)
        assert gcs.get(url) == files.read_bytes(url) == content
        for start, end in ((0, 1), (1, 1), (2, 100), (300, 400), (None, 3), (3, None)):
            assert files.read_bytes(url, start, end) == content[start:end]


@pytest.mark.parametrize("fault", [429, 500, 503, 408, DROP, LOSE_REPLY, CUT_REPLY])
def test_passing_faults_are_tried_again(gcs, fault):
    faults = [gcs.fail(fault, f"^{verb}", times=2) for verb in ("stat", "write", "read", "copy", "list", "delete")]
    files.write_bytes(gcs.url("a"), b"content")
    files.link(gcs.url("a"), gcs.url("b"))
    files.remove(gcs.url("a"))
    assert (files.list_names(gcs.url()), files.read_bytes(gcs.url("b"))) == (["b"], b"content")
    assert [each.hits for each in faults] == [2] * 6


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    ("fault", "kind", "phrase"),
    [
        (403, InputError, "HTTP 403.*roles/storage"),
        (503, RunError, "HTTP 503.*Run again"),
        (DROP, RunError, "no answer"),
    ],
)
def test_a_lasting_fault_is_explained_and_never_taken_for_a_missing_file(
    gcs, monkeypatch, operation, fault, kind, phrase
):
    monkeypatch.setattr(gcs_client, "RETRY_SECONDS", 0)
    gcs.fail(fault, times=math.inf)
    with pytest.raises(kind, match=f"gs://bucket/a.*{phrase}"):
        OPERATIONS[operation](gcs.url("a"))


@pytest.mark.parametrize("gcs", ["strict", "plain"], indirect=True)
@pytest.mark.parametrize("operation", ["exists", "list", "write", "glob"])
def test_a_missing_bucket_is_named(gcs, operation):
    with pytest.raises(InputError, match="the bucket other does not exist"):
        OPERATIONS[operation]("gs://other/a")


@pytest.mark.parametrize("url", ["gs://", "gs:///a", "gs://buck*/a"])
def test_a_url_needs_a_bucket(gcs, url):
    with pytest.raises(InputError, match="not a valid bucket name"):
        files.exists(url)


def test_an_upload_that_breaks_off_leaves_the_old_object_and_shows_no_session(gcs, monkeypatch):
    monkeypatch.setattr(storage, "UPLOAD_CHUNK_BYTES", 4 << 20)
    monkeypatch.setattr(gcs_client, "RETRY_SECONDS", 0)
    url = gcs.put(gcs.url("a"), b"old")
    gcs.fail(503, "write", after=2)
    with pytest.raises(RunError) as raised:
        files.write_bytes(url, LARGE)
    assert (gcs.urls(), gcs.get(url)) == ([url], b"old")
    assert "upload_id" not in str(raised.value)


@pytest.mark.parametrize("content", [b"small", LARGE], ids=["small", "large"])
def test_the_server_is_given_a_checksum_to_refuse_damage_by(gcs, monkeypatch, content):
    monkeypatch.setattr(storage, "_digest", lambda *_: "AAAAAA==")
    with pytest.raises(RunError, match="CRC32C"):
        files.write_bytes(gcs.url("a"), content)
    assert gcs.urls() == []


def test_a_second_write_within_a_second_waits_its_turn(gcs):
    gcs.limit_writes = True
    for content in (b"one", b"two"):
        files.write_bytes(gcs.url("LATEST"), content)
    assert gcs.get(gcs.url("LATEST")) == b"two"


def test_a_write_that_loses_a_race_still_lands(gcs, monkeypatch):
    replace, rivals = storage.CloudStorage._upload, [b"rival"]

    def replace_late(self, path, *rest):
        if rivals:
            gcs.put(path, rivals.pop())
        return replace(self, path, *rest)

    monkeypatch.setattr(storage.CloudStorage, "_upload", replace_late)
    files.write_bytes(gcs.url("a"), b"ours")
    assert (gcs.get(gcs.url("a")), len(gcs.seen("write"))) == (b"ours", 2)


def test_a_duplicate_attempt_sends_nothing_and_a_new_generation_is_not_downloaded(gcs):
    store, key, chunks = ShardStore(gcs.url("store")), key_of(1), [(memoryview(b"records"), 1)]
    sidecar = store.put(key, chunks)
    assert store.put(key, chunks) == sidecar
    assert len(gcs.seen("write")) == 2
    gcs.put(store.path(key), b"records")
    assert store.find(key) == store.find_all([key])[key] == sidecar
    assert not gcs.seen("read .*tfrecords")


def test_missing_shards_cost_one_listing(gcs):
    assert ShardStore(gcs.url("store")).find_all(map(key_of, range(1000))) == {}
    assert gcs.requests == ["list bucket/store/"]


def test_small_reads_share_a_request(gcs):
    assert Checksum.of_file(gcs.put(gcs.url("a"), LARGE)).size == len(LARGE)
    assert len(gcs.seen("read")) == 1


def test_a_reader_never_mixes_two_contents(gcs, monkeypatch):
    monkeypatch.setattr(object_reader, "READ_BYTES", 2)
    url = gcs.put(gcs.url("a"), b"aabbcc")
    with files.open_to_read(url) as file:
        assert file.read(2) == b"aa"
        gcs.put(url, b"aabbcc")
        assert file.read(2) == b"bb"
        gcs.put(url, b"xxyyzz")
        with pytest.raises(RunError, match="changed or deleted while it was read"):
            file.read(2)


def test_a_forked_worker_has_a_client_of_its_own(gcs, monkeypatch):
    ours = gcs_client.client()
    assert gcs_client.client() is ours
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert gcs_client.client() is not ours
