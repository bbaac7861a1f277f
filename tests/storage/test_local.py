"""What only a local disk does."""

import errno
import fcntl
import os
import signal
import subprocess
import sys

import pytest

from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.leases import CannotLock
from tests.storage.test_conformance import write_then_raise

FORKS_AND_DIES = """
import os, signal, sys
from pretrain_ops.storage import files
with files.lock(sys.argv[1]):
    if os.fork():
        os.kill(os.getpid(), signal.SIGKILL)
    sys.stdin.read()
"""


def failing_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_full_disk_names_the_file_being_written(tmp_path):
    with pytest.raises(OSError, match=r"No space: '.*/records'"):
        write_then_raise(str(tmp_path / "records"), OSError(errno.ENOSPC, "No space"))


def test_a_fault_with_another_file_keeps_that_files_name(tmp_path):
    with pytest.raises(PermissionError, match=r"corpus\.txt"):
        write_then_raise(str(tmp_path / "records"), OSError(errno.EACCES, "Permission denied", "corpus.txt"))


def test_a_folder_that_cannot_be_read_is_not_listed_as_empty(tmp_path, monkeypatch):
    (closed := tmp_path / "closed").mkdir()
    scandir, refuse = os.scandir, failing_with(errno.EACCES)
    monkeypatch.setattr(os, "scandir", lambda path: (refuse if path == str(closed) else scandir)(path))
    with pytest.raises(PermissionError):
        list(store_for(str(tmp_path)).list(str(tmp_path), recursive=True))


def test_a_link_is_hard_or_else_a_copy(tmp_path, monkeypatch):
    source, hard, copy = (tmp_path / name for name in ("source", "hard", "copy"))
    source.write_bytes(b"records")
    files.link(str(source), str(hard))
    monkeypatch.setattr(os, "link", failing_with(errno.EXDEV))
    files.link(str(source), str(copy))
    assert (hard.samefile(source), copy.samefile(source), copy.read_bytes()) == (True, False, b"records")


def test_other_faults_of_linking_are_not_hidden_by_a_copy(tmp_path, monkeypatch):
    (tmp_path / "source").touch()
    monkeypatch.setattr(os, "link", failing_with(errno.EIO))
    with pytest.raises(OSError, match="target"):
        files.link(str(tmp_path / "source"), str(tmp_path / "target"))
    assert os.listdir(tmp_path) == ["source"]


def test_a_version_shows_an_edit_that_restores_the_time(tmp_path):
    (path := tmp_path / "file").write_bytes(b"one")
    store, facts = store_for(str(path)), path.stat()
    before = store.stat(str(path))
    while path.stat().st_ctime_ns == facts.st_ctime_ns:
        path.write_bytes(b"two")
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert store.stat(str(path)).version != before.version


def test_a_forked_worker_keeps_the_lock_of_a_killed_parent(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", FORKS_AND_DIES, lock := str(tmp_path / "lock")], stdin=subprocess.PIPE
    ) as parent:
        assert (parent.wait(), files.is_locked(lock)) == (-signal.SIGKILL, True)


def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", failing_with(errno.ENOLCK))
    with pytest.raises(CannotLock, match="has no locks"), files.lock(str(tmp_path / "lock")):
        pytest.fail("Nothing is locked.")
    assert os.listdir(tmp_path) == []
