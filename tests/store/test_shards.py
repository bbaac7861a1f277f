import shutil

import pytest

from pretrain_ops.storage import files
from pretrain_ops.store.keys import Checksum, key_of
from pretrain_ops.store.shards import ShardStore

KEY = key_of("a shard")
CHUNKS = [(memoryview(b"first "), 2), (memoryview(b"second"), 3)]


def test_keys_and_checksums_never_change():
    assert key_of({"b": [1, None], "a": "é"}) == key_of({"a": "é", "b": [1, None]})
    assert key_of({}) == "44136fa355b3678a1146ad16f7e8649e"
    assert str(Checksum()) == "xxh3-128:99aa06d3014798d86001c324468d497f"


def test_a_shard_is_found_from_when_it_is_put_until_it_is_forgotten(folder):
    store = ShardStore(folder)
    assert store.find(KEY) is None
    sidecar = store.put(KEY, CHUNKS)
    assert files.read_bytes(store.path(KEY)) == b"first second"
    assert (sidecar.records, sidecar.bytes, sidecar.checksum) == (5, 12, str(Checksum.of_file(store.path(KEY))))
    assert ShardStore(folder).find(KEY) == sidecar
    store.forget(KEY)
    assert store.find(KEY) is None


def test_an_interrupted_shard_leaves_nothing(folder):
    def chunks():
        yield CHUNKS[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ShardStore(folder).put(KEY, chunks())
    assert list(files.walk(folder)) == []


def test_two_attempts_may_overlap(folder):
    store = ShardStore(folder)

    def chunks():
        yield CHUNKS[0]
        store.put(KEY, CHUNKS)
        yield CHUNKS[1]

    assert store.put(KEY, chunks()) == store.find(KEY)
    assert files.read_bytes(store.path(KEY)) == b"first second"


@pytest.mark.parametrize("suffix", [".tfrecords", ".json"])
@pytest.mark.parametrize("content", [b"", b"first", b"first secomd", b"{}"])
def test_a_damaged_shard_or_sidecar_is_named_and_written_again(folder, caplog, suffix, content):
    store = ShardStore(folder)
    store.put(KEY, CHUNKS)
    path = store.path(KEY).replace(".tfrecords", suffix)
    files.write_bytes(path, content)
    assert store.find(KEY) is None
    assert path in caplog.text
    assert store.put(KEY, CHUNKS) == store.find(KEY)


def test_a_sidecar_without_its_file_does_not_count(folder):
    store = ShardStore(folder)
    store.put(KEY, CHUNKS)
    files.remove(store.path(KEY))
    assert store.find(KEY) is None


def test_an_untouched_shard_is_not_read(folder, monkeypatch):
    sidecar = ShardStore(folder).put(KEY, CHUNKS)
    monkeypatch.delattr(Checksum, "of_file")
    assert ShardStore(folder).find(KEY) == sidecar


def test_a_copied_store_keeps_its_shards(tmp_path):
    sidecar = ShardStore(str(tmp_path / "here")).put(KEY, CHUNKS)
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    assert ShardStore(str(tmp_path / "there")).find(KEY) == sidecar


def test_many_keys_are_found_as_each_one_is(folder):
    store, keys = ShardStore(folder), [key_of(number) for number in range(5)]
    assert store.find_all(keys) == {}
    sidecars = {key: store.put(key, CHUNKS) for key in keys}
    store.forget(keys[0])
    files.remove(store.path(keys[1]))
    files.write_bytes(store.path(keys[2]), b"first secomd")
    assert store.find_all(iter(keys)) == {key: sidecars[key] for key in keys[3:]}
