import errno
import os
import threading

from pretrain_ops.storage import page_cache


def test_a_large_file_is_synced_before_it_is_dropped_and_a_small_one_is_left(tmp_path, monkeypatch):
    (small := tmp_path / "small").write_bytes(b"x")
    (large := tmp_path / "large").write_bytes(content := bytes(page_cache.LEAST_BYTES))
    calls, dropped = [], threading.Event()
    monkeypatch.setattr(os, "fdatasync", lambda file: calls.append(os.fstat(file).st_size))
    monkeypatch.setattr(os, "posix_fadvise", lambda _, *advice: calls.append(advice) or dropped.set())

    for path in (small, large):
        page_cache.release_soon(str(path))

    assert dropped.wait(60)
    assert calls == [len(content), (0, 0, os.POSIX_FADV_DONTNEED)]


def test_a_released_file_stays_as_it_was(tmp_path):
    (path := tmp_path / "file").write_bytes(b"records")
    page_cache.release(str(path))
    assert path.read_bytes() == b"records"


def test_a_file_that_the_disk_refuses_is_removed(tmp_path, monkeypatch, caplog):
    def refuse(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    (path := tmp_path / "file").write_bytes(b"records")
    monkeypatch.setattr(os, "fdatasync", refuse)

    page_cache.release(str(path))

    assert (path.exists(), "Input/output error" in caplog.text) == (False, True)


def test_a_file_that_cannot_be_released_is_kept_without_a_warning(tmp_path, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

    (path := tmp_path / "file").write_bytes(b"records")
    monkeypatch.setattr(os, "posix_fadvise", refuse)

    page_cache.release(str(path))
    page_cache.release(str(tmp_path / "deleted meanwhile"))

    assert (path.read_bytes(), "removed" in caplog.text) == (b"records", False)
