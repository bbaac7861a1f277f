import pytest

from pretrain_ops.storage import gcs_client


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(gcs_client, "FIRST_PAUSE_SECONDS", 0.01)
