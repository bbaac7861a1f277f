import fsspec
import pytest

from pretrain_ops.storage import BACKENDS
from tests.storage import toy_store


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Register the toy store with the one line that a real store gets in `BACKENDS`, and return an empty folder."""
    monkeypatch.setitem(BACKENDS, "toy", toy_store.BACKEND)
    monkeypatch.setenv(toy_store.DATABASE, str(tmp_path / "toy.db"))
    return "toy://bucket/folder"


@pytest.fixture(params=["local", "gcs", "toy", "fsspec"])
def folder(request, tmp_path):
    """A folder that does not exist yet, in each store."""
    if request.param == "local":
        yield str(tmp_path / "folder")
    elif request.param == "gcs":
        yield request.getfixturevalue("gcs").url("folder")
    elif request.param == "toy":
        yield request.getfixturevalue("toy")
    else:
        yield f"memory://{tmp_path.name}"
        for path in fsspec.filesystem("memory").find(tmp_path.name):
            fsspec.filesystem("memory").rm_file(path)
