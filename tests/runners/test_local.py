import gc
import os
import signal
import subprocess
import sys
import time
import weakref
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from pretrain_ops.errors import InputError, RunError
from pretrain_ops.runners.jobs import Work
from pretrain_ops.runners.local import LocalRunner
from pretrain_ops.storage import files


@dataclass
class Job:
    name: str
    work: object
    size: int = 0
    count: int = 1

    def __str__(self):
        return self.name

    def warm_up(self):
        pass

    def __call__(self):
        return self.work()


def run(workers, *works):
    jobs = [Job(f"shard {index}", work) for index, work in enumerate(works)]
    return LocalRunner(workers).run(Work("Doing", "jobs", jobs))


def wait_for(condition):
    while not condition():
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_free_worker_takes_the_next_job_and_results_keep_their_order(tmp_path):
    last_done = tmp_path / "done"

    slow, *quick = run(
        2,
        lambda: wait_for(last_done.exists) or os.getpid(),
        *[os.getpid] * 3,
        lambda: last_done.touch() or os.getpid(),
    )

    assert len(set(quick)) == 1
    assert slow not in quick


def raises(error):
    def work():
        raise error

    return work


@pytest.mark.parametrize(
    ("work", "kind", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), RunError, "shard 1 died: it was killed by SIGKILL"),
        (lambda: os._exit(7), RunError, "shard 1 died: it exited with status 7"),
        (raises(KeyError("x")), RunError, "(?s)shard 1 failed.*KeyError"),
        (raises(InputError("mend this")), InputError, "^mend this$"),
        (raises(OSError(28, "No space left on device", "a/file")), RunError, "Cannot write a/file"),
    ],
)
def test_a_failed_job_is_named_without_waiting_for_the_others(work, kind, message):
    children = set(psutil.Process().children())

    with pytest.raises(kind, match=message):
        run(2, lambda: time.sleep(3600), work)

    assert set(psutil.Process().children()) == children


def test_a_worker_that_is_stopped_while_it_cleans_up_leaves_no_unfinished_file(tmp_path):
    cleaning, records = tmp_path / "cleaning", tmp_path / "records"

    def clean_up_slowly():
        unlink = os.unlink

        def wait_to_be_stopped(path):
            os.unlink = unlink
            cleaning.touch()
            time.sleep(3600)

        os.unlink = wait_to_be_stopped
        with files.open_atomic(str(records / "shard")):
            raise OSError(28, "No space left on device")

    def fail_meanwhile():
        wait_for(cleaning.exists)
        raise InputError("mend this")

    with pytest.raises(InputError):
        run(2, clean_up_slowly, fail_meanwhile)

    assert not list(records.iterdir())


def leave_a_cycle(when_collected):
    job = Job("garbage", None)
    job.work = job
    weakref.finalize(job, when_collected)


@pytest.mark.parametrize("collecting", [True, False])
def test_a_worker_collects_its_own_garbage_and_never_its_parents(collecting):
    collected = []

    def collect():
        leave_a_cycle(lambda: collected.append("the worker's"))
        gc.collect()
        return gc.isenabled(), collected

    thresholds = gc.get_threshold()
    gc.set_threshold(1 << 30)  # The parent must not get there first.
    if not collecting:
        gc.disable()
    try:
        leave_a_cycle(lambda: collected.append("the parent's"))
        assert run(1, collect) == [(True, ["the worker's"])]
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
        gc.set_threshold(*thresholds)

    gc.collect()
    assert collected == ["the parent's"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_outlives_its_parent(tmp_path, number):
    program = (
        "import os, sys, time; from tests.runners.test_local import run; "
        "run(2, *[lambda: (open(f'{sys.argv[1]}/{os.getpid()}', 'w'), time.sleep(3600))] * 2)"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], cwd=Path(__file__).parents[2]) as parent:
        wait_for(lambda: len(os.listdir(tmp_path)) == 2 or parent.poll() is not None)
        parent.send_signal(number)

    workers = [int(path.name) for path in Path(tmp_path).iterdir()]
    assert len(workers) == 2
    wait_for(lambda: all(map(is_gone, workers)))


def test_a_worker_that_is_stopped_while_it_starts_prints_no_traceback():
    program = """
import os, signal, time
from pretrain_ops.processes import unwind_on_sigterm
from tests.runners.test_local import RunError, pytest, run
unwind_on_sigterm()
os.register_at_fork(after_in_child=lambda: signal.raise_signal(signal.SIGTERM))
with pytest.raises(RunError, match="status 143"):
    run(1, lambda: time.sleep(60))
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
