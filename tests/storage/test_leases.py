import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.storage import files, gcs_client, leases, store_for
from pretrain_ops.storage.leases import Busy
from tests.faults import LOSE_REPLY

HOLDER = """
import sys
from pretrain_ops.storage import files, leases
leases.HEARTBEAT_SECONDS = 0.05
with files.lock(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def quick_heart(monkeypatch):
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.05)


@pytest.mark.parametrize("gcs", ["strict", "plain"], indirect=True)
@pytest.mark.parametrize("remote", [False, True])
def test_a_live_run_keeps_others_out_and_a_killed_one_does_not(gcs, tmp_path, monkeypatch, remote):
    lock = gcs.url("new/lock") if remote else str(tmp_path / "new/lock")
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, lock], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(Busy, match="new/lock"), files.lock(lock):
            pytest.fail("Two runs hold the lock.")
        os.kill(holder.pid, signal.SIGKILL)
    monkeypatch.setattr(leases, "EXPIRY_SECONDS", 0.2)
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 1.5)
    with files.lock(lock):
        assert files.exists(lock)
    assert not files.exists(lock)


def test_an_error_lets_the_lock_go(gcs, tmp_path):
    for lock in (gcs.url("lock"), str(tmp_path / "lock")):
        with pytest.raises(KeyError), files.lock(lock):
            raise KeyError
        assert not files.exists(lock)


def test_a_lost_reply_does_not_lock_a_run_out_of_its_own_lock(gcs):
    gcs.fail(LOSE_REPLY, "write")
    with files.lock(gcs.url("lock")):
        assert gcs.urls()
    assert not gcs.urls()


def test_of_two_that_find_it_free_one_wins(gcs, monkeypatch):
    gcs.put(gcs.url("lock"), b"the other")
    monkeypatch.setattr(leases._Lease, "_current_generation", lambda _: None)
    with pytest.raises(Busy), files.lock(gcs.url("lock")):
        pytest.fail("Two runs hold the lock.")


def test_a_run_that_lost_its_lock_fails_and_leaves_the_new_holders(gcs):
    with pytest.raises(Busy, match="another run now holds"), files.lock(gcs.url("lock")):
        gcs.put(gcs.url("lock"), b"the other")
    assert gcs.get(gcs.url("lock")) == b"the other"


def test_other_stores_cannot_be_locked():
    with pytest.raises(InputError, match="gs://"), files.lock("memory://lock"):
        pytest.fail("Nothing is locked.")


@pytest.mark.parametrize("beats_after", [0, 1])
def test_a_heartbeat_that_landed_unanswered_does_not_lose_the_lease(gcs, monkeypatch, beats_after):
    monkeypatch.setattr(gcs_client, "RETRY_SECONDS", 0)  # As when the outage outlasts the retries.
    lease = leases._Lease(store_for(gcs.url()), gcs.url("lock"))
    lease.take()
    gcs.fail(LOSE_REPLY, "write")
    is_done = iter([False] * (1 + beats_after) + [True])

    lease.renew_until(SimpleNamespace(wait=lambda _: next(is_done)))
    lease.release()

    assert (lease.lost, gcs.urls()) == (False, [])
