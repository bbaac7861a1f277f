"""Run a stage in a process group of its own, and kill the whole group when the stage ends.

A process that has left the group, with `setsid`, is not stopped.
"""

import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import pretrain_ops
from pretrain_ops.errors import PretrainOpsError, RunError
from pretrain_ops.processes import SECONDS_TO_STOP, describe_exit

# The child must run this copy of the package, even if it was found through Airflow's own search path.
# As in the CLI, garbage is collected rarely, since looking for it among the imports would slow every task's start.
_PROGRAM = (
    "import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze); "
    "import sys; sys.path.insert(0, sys.argv[2]); import pretrain_ops; del sys.path[0]; "
    "from pretrain_ops.airflow.task.process import main; main(sys.argv[1])"
)


class StageProcess:
    def __init__(self, task_id: str) -> None:
        self._task_id = task_id
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = False
        self._environment: Mapping[str, str] | None = None

    def run(
        self, request: Mapping[str, Any], log: Callable[[str], object], variables: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        self._environment = {**os.environ, **(variables or {})}
        with tempfile.TemporaryDirectory(prefix="pretrain-ops-") as folder:
            reply_path = Path(folder, "reply.json")
            status = self._communicate({**request, "parent_pid": os.getpid(), "reply_path": str(reply_path)}, log)
            if not reply_path.exists():
                ending = "was stopped" if self._stopping else f"{describe_exit(status)}; its output is above"
                raise RunError(f"{self._task_id} {ending}. Finished work is kept.")
            reply = json.loads(reply_path.read_text())
        if "error" in reply:
            raise (RunError if reply["retryable"] else PretrainOpsError)(reply["error"])
        return dict(reply["result"])

    @property
    def is_stopped(self) -> bool:
        return self._stopping

    def stop(self) -> None:
        """Stop without waiting, which is safe in a signal handler. A stage that has not started yet never will."""
        if not self._stopping:
            self._stopping = True
            self._signal_group(signal.SIGTERM)
            timer = threading.Timer(SECONDS_TO_STOP, self._signal_group, [signal.SIGKILL])
            timer.daemon = True
            timer.start()

    def _communicate(self, request: Mapping[str, Any], log: Callable[[str], object]) -> int:
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _PROGRAM, self._task_id, str(Path(pretrain_ops.__file__).parents[1])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self._environment,
            start_new_session=True,
        )
        assert process.stdin is not None
        # A thread reads the pipe, since a process that a trainer leaves running keeps it open after the stage ends.
        relay = threading.Thread(target=_relay, args=(process.stdout, log), daemon=True)
        relay.start()
        try:
            with process.stdin:
                if self._stopping:  # `stop` was called before the process existed.
                    process.kill()
                else:
                    process.stdin.write(json.dumps(request).encode())
            return process.wait()
        except BaseException:  # A timeout, or Ctrl-C.
            self.stop()
            process.wait()
            raise
        finally:
            self._signal_group(signal.SIGKILL)
            self._process = None
            relay.join(timeout=5)

    def _signal_group(self, number: int) -> None:
        if process := self._process:
            with suppress(ProcessLookupError):  # The whole group has already exited.
                os.killpg(process.pid, number)


def _relay(output: IO[bytes], log: Callable[[str], object]) -> None:
    # As text, a line also ends at a carriage return. A trainer's progress bar would otherwise be one endless line.
    with io.TextIOWrapper(output, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.strip():
                log(line.rstrip())
