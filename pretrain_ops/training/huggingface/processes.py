"""Running a function in several processes of this machine, through `torchrun`. This file is also their program."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pretrain_ops.errors import PretrainOpsError, RunError, explaining_os_errors
from pretrain_ops.processes import describe_exit, usable_cores
from pretrain_ops.progress import Status, log_to_stderr, status_watcher
from pretrain_ops.storage import files
from pretrain_ops.training.stopping import catching_sigterm

POLL_SECONDS = 0.2
_STANDARD_ERROR = 2


def train_in_processes(train: Callable[[Any], None], plan: Any, processes: int) -> None:
    """The processes get their work, and leave their status and their error, in a private folder."""
    with tempfile.TemporaryDirectory(prefix="pretrain-ops-") as name, catching_sigterm() as terminated:
        folder, watcher = Path(name), status_watcher.get()
        (folder / "work").write_bytes(pickle.dumps((train, plan)))
        options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}", f"--log-dir={folder}"]
        command = [sys.executable, "-m", "torch.distributed.run", *options, "--module", __name__, name]
        environment = {"OMP_NUM_THREADS": str(max(usable_cores() // processes, 1)), **os.environ}
        # A file of the user's in the working folder, such as torch.py, must not stand in for a library.
        environment |= {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=_STANDARD_ERROR, env=environment) as torchrun:
            is_terminated = False
            while torchrun.poll() is None:
                if terminated.is_set() and not is_terminated:
                    torchrun.terminate()
                    is_terminated = True
                if watcher and (folder / "status").exists():
                    watcher(pickle.loads((folder / "status").read_bytes()))
                time.sleep(POLL_SECONDS)
        if failures := sorted(folder.glob("failure-*.pickle"), key=os.path.getmtime):
            raise pickle.loads(failures[0].read_bytes())
        if torchrun.returncode:
            raise RunError(
                f"torchrun {describe_exit(torchrun.returncode)}. Its output is above. A retry resumes from the "
                "last checkpoint."
            )


def _work(folder: Path) -> int:
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    log_to_stderr()
    train, plan = pickle.loads((folder / "work").read_bytes())
    due = 0.0

    def pass_on(status: Status | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + POLL_SECONDS
            files.write_unsynced(str(folder / "status"), pickle.dumps(status))

    if os.environ["RANK"] == "0":
        status_watcher.set(pass_on)
    try:
        with explaining_os_errors():
            train(plan)
    except PretrainOpsError as error:
        files.write_unsynced(str(folder / f"failure-{os.environ['RANK']}.pickle"), pickle.dumps(error))
        return error.exit_status
    return 0


def _end_with_launcher() -> None:
    """Exit when the launcher dies, which closes standard input. Its lock is then gone, so writing would be unsafe."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(_work(Path(sys.argv[1])))
