import pytest

from pretrain_ops.documents import streams
from tests.documents.forms import read_text


@pytest.fixture
def read(tmp_path):
    return lambda name, content, **settings: read_text(tmp_path / name, content, **settings)


@pytest.fixture(params=[61, 1 << 22], ids=["small reads", "one read"])
def any_read_size(request, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", request.param)
