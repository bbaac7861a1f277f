"""The cache's folder. Root may write anywhere, so here a file stands in the way where a folder should be."""

import os
import tempfile

import pytest

from pretrain_ops.cache import cache_folder


@pytest.fixture
def private(tmp_path, monkeypatch):
    """The folder among the temporary files, for a user whose home cannot be written to."""
    (tmp_path / "home").touch()
    for name in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"pretrain-ops-{os.getuid()}"


def test_the_first_place_that_can_be_written_to_is_taken(private, tmp_path, monkeypatch):
    assert cache_folder("a", str(tmp_path / "given")) == tmp_path / "given/pretrain-ops/a"
    assert cache_folder("a", str(tmp_path / "home")) == cache_folder("a") == private / "a"
    assert private.stat().st_mode & 0o777 == 0o700

    monkeypatch.setenv("HOME", str(tmp_path / "new"))
    assert cache_folder("a") == tmp_path / "new/.cache/pretrain-ops/a"


def test_a_user_without_a_home_gets_no_folder_named_tilde(private, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)

    assert cache_folder("a") == private / "a"


@pytest.mark.parametrize("prepared", ["a file", "a link", "open to all", "another user's"])
def test_a_folder_that_another_user_could_fill_is_not_used(private, tmp_path, monkeypatch, prepared):
    if prepared == "a file":
        private.touch()
    elif prepared == "a link":
        private.symlink_to(tmp_path)
    elif prepared == "open to all":
        private.mkdir()
        private.chmod(0o777)
    else:
        stranger = os.getuid() + 1
        monkeypatch.setattr(os, "getuid", lambda: stranger)

    assert cache_folder("a") is None
