"""The offset index, and ranged reads."""

import errno
import queue
import shutil
from pathlib import Path

import numpy as np
import pytest

from pretrain_ops import RecordDataset, ValidationError, read_records
from pretrain_ops.containers import ranges
from pretrain_ops.containers.tfrecord import offsets
from pretrain_ops.loading import order
from pretrain_ops.storage import files
from pretrain_ops.storage.gcs import CloudStorage
from tests.loading.builds import flat, numbers, write_build
from tests.project import flip_a_byte, frame_ends, record_files


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(offsets, "SCAN_BYTES", 100)
    return write_build(tmp_path / "out", [150, 50])


def indexes(folder):
    return {index: index.read_bytes() for index in folder.rglob("*.offsets")}


def test_a_build_writes_an_index_for_each_file_and_gc_removes_it_with_the_file(project):
    project.configure(keep=1)
    project.build()
    built = project.build_edited("recipe.seed=1")
    project.on_spec("gc")

    written = [np.frombuffer(index, "<i8").tolist() for index in indexes(project.output).values()]
    assert sorted(written) == sorted([0, *frame_ends(file.read_bytes())] for file in record_files(built))


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        flip_a_byte,
        lambda index: index.write_bytes(index.read_bytes()[:-8]),
        lambda index: index.write_bytes(bytes(index.stat().st_size)),
        lambda index: index.write_bytes((np.fromfile(index, "<i8") + 1).tobytes()),
    ],
    ids=["missing", "a flipped bit", "cut off", "zeros", "shifted"],
)
def test_a_missing_or_damaged_index_is_made_again(path, tmp_path, damage):
    expected, written = flat(read_records(path)), indexes(tmp_path)
    for index in written:
        damage(index)

    assert flat(read_records(path)) == expected
    assert indexes(tmp_path) == written


def test_a_build_that_was_copied_out_is_scanned_once(path, tmp_path, monkeypatch):
    copy = shutil.copytree(path, tmp_path / "copy")
    assert flat(read_records(copy)) == flat(read_records(path))
    assert len(indexes(tmp_path / "cache")) == 2
    monkeypatch.delattr(offsets, "_scan")
    assert flat(read_records(copy)) == flat(read_records(path))


def test_an_old_build_on_a_read_only_disk_gets_its_index_in_the_cache(path, tmp_path, monkeypatch):
    expected, write = flat(read_records(path)), files.write_unsynced
    for index in indexes(tmp_path):
        index.unlink()

    def write_outside_the_output(location, content):
        if location.startswith(str(tmp_path / "out")):
            raise OSError(errno.EROFS, "read-only")
        write(location, content)

    monkeypatch.setattr(files, "write_unsynced", write_outside_the_output)  # Root may write anywhere.
    assert flat(read_records(path)) == expected
    assert len(indexes(tmp_path / "cache")) == 2


def test_a_change_to_any_byte_of_a_record_is_found(path):
    file = Path(path, "tfrecords/source-1")
    sound, dataset = file.read_bytes(), RecordDataset(path)
    for at in range(*frame_ends(sound)[6:8]):
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        assert dataset[156]["ids"][0] == 156
        with pytest.raises(ValidationError, match=r"source-1, record 7 .*CRC"):
            dataset[157]


@pytest.fixture
def fetched(monkeypatch):
    """The sizes of the ranges of record files that have come from Cloud Storage."""
    sizes, read = queue.Queue(), CloudStorage.read

    def noting(store, location, *arguments):
        content = read(store, location, *arguments)
        if "/tfrecords/" in location:
            sizes.put(len(content))
        return content

    monkeypatch.setattr(CloudStorage, "read", noting)
    return sizes


def test_a_bucket_is_read_in_ranges_and_ahead_of_the_caller(gcs, tmp_path, fetched):
    local, remote = (write_build(folder, [300, 300], length=2048) for folder in (tmp_path, gcs.url("out")))
    ours, theirs = (read_records(path, batch_size=1, start_batch=200) for path in (remote, local))

    assert numbers([next(ours)]) == numbers([next(theirs)])

    assert fetched.get_nowait() < 5000
    assert fetched.get(timeout=60)
    assert flat(ours) == flat(theirs)


def test_one_request_fetches_a_block_and_an_epoch_fetches_the_files_about_once(gcs, fetched, monkeypatch):
    monkeypatch.setattr(order, "WINDOW_BLOCKS", 8)
    monkeypatch.setattr(order, "LEAST_WINDOW_BLOCKS", 8)
    monkeypatch.setattr(ranges, "LARGEST_GAP", 1 << 12)
    path = write_build(gcs.url("out"), [10_240], length=128)

    assert sorted(flat(read_records(path, batch_size=128))) == list(range(10_240))

    assert fetched.qsize() < 2 * 10_240 / 128
    assert sum(fetched.queue) < 1.3 * len(gcs.get(f"{path}/tfrecords/source-0"))
