"""The entry point of the process that runs one task's stage.

Airflow's executors forbid process pools, and Airflow breaks in a forked child, so nothing here may import Airflow.
The request comes on standard input, since a command line is public, and the reply goes to a file.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pretrain_ops.airflow.task.results import Upstream
from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.errors import PretrainOpsError, explaining_os_errors
from pretrain_ops.processes import SECONDS_TO_STOP, recognising_stops, unwind_on_sigterm, when_orphaned
from pretrain_ops.progress import log_to_stderr
from pretrain_ops.runners.remote.supervision import JobPending, Pending, Supervisor, supervisor
from pretrain_ops.spec.loading import make_spec
from pretrain_ops.storage import files
from pretrain_ops.store.status import TaskName


def main(task_id: str) -> None:
    request = json.load(sys.stdin)
    log_to_stderr()
    unwind_on_sigterm()
    when_orphaned(request["parent_pid"], _stop_own_group)
    reply_path = Path(request["reply_path"])
    parent = Supervisor(
        pid=request["parent_pid"],
        hand_over=lambda pending: _write(reply_path, {"result": {"pending": pending.model_dump()}}),
        awaited=Pending.model_validate(request["awaited"]) if request.get("awaited") else None,
        labels=request.get("labels", {}),
        anonymous=request.get("anonymous", False),
    )
    supervisor.set(parent)
    try:
        with recognising_stops(), explaining_os_errors():
            spec = make_spec(request["spec"], origin="the spec")
            upstream: Upstream = TypeAdapter(Upstream).validate_python(request["upstream"])
            name = TaskName(*request["task"]) if "task" in request else None
            result = run_task(task_id, spec, upstream, request["is_experiment"], request.get("is_rerun", False), name)
            reply: dict[str, Any] = {"result": result}
    except JobPending:
        return
    except PretrainOpsError as error:
        reply = {"error": str(error), "retryable": error.retryable}
    finally:
        if not parent.is_alive():
            os.killpg(os.getpid(), signal.SIGKILL)  # The task has died, and cannot kill a trainer's children.
    _write(reply_path, reply)


def _write(path: Path, reply: dict[str, Any]) -> None:
    files.write_bytes(str(path), json.dumps(reply).encode())


def _stop_own_group() -> None:
    # The task that read the log has died, and a write to its broken pipe would abort the last checkpoint.
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    os.killpg(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_STOP)
    os.killpg(os.getpid(), signal.SIGKILL)
