"""Starting `pipeline.py` on a list of jobs, with the sdist staged."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pretrain_ops
from pretrain_ops.errors import InputError, RunError
from pretrain_ops.processes import describe_exit
from pretrain_ops.runners import sdist
from pretrain_ops.runners.jobs import Job
from pretrain_ops.runners.ledger import Ledger
from pretrain_ops.runners.preflight import preflight
from pretrain_ops.runners.requirements import pinned_versions
from pretrain_ops.runners.worker import Assignment, versions_here
from pretrain_ops.spec import Spec

logger = logging.getLogger(__name__)

SECONDS_TO_CANCEL = 10
_LINES_SHOWN = 20
_PROGRAM = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop()); import pretrain_ops; del sys.path[0]; "
    "runpy.run_module('pretrain_ops.runners.pipeline', run_name='__main__')"
)


class Round(NamedTuple):
    action: str
    jobs: Sequence[tuple[str, Job[Any]]]
    """Each job, after the key of its result."""


class Launch:
    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self._process, self._folder = process, folder

    def has_ended(self, seconds: float | None) -> bool:
        """Wait up to `seconds` for the process, and return whether it has exited."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def reply(self) -> dict[str, Any]:
        self.has_ended(None)
        lines = (self._folder / "log").read_text(errors="replace").strip().splitlines()[-_LINES_SHOWN:]
        if not (self._folder / "reply").exists():
            raise RunError("\n".join([f"Beam {describe_exit(self._process.returncode)}.", *lines]))
        reply: dict[str, Any] = json.loads((self._folder / "reply").read_text())
        for name in reply.get("unknown_options", ()):
            logger.warning("runner.options: Beam does not know --%s. It is passed on; check its spelling.", name)
        if "refusal" in reply:
            raise InputError(reply["refusal"] or f"runner.options: {lines[-1].partition('error: ')[2]}")
        if "error" in reply:
            log = ["The end of Beam's log:", *lines] if lines else []
            raise RunError("\n".join([f"Beam failed; finished work is kept. {reply['error'].strip()}", *log]))
        return reply


def _describe(work: Round, ledger: Ledger, distributions: list[str]) -> dict[str, Any]:
    job_list, spans = ledger.write_list(work.jobs)
    kind = type(work.jobs[0][1])
    assignment = Assignment(
        job_class=f"{kind.__module__}:{kind.__qualname__}",
        job_list=job_list,
        ledger=ledger,
        distributions=distributions,
        versions=versions_here(distributions),
    )
    return {"action": work.action, "assignment": assignment.model_dump_json(), "spans": spans}


@contextmanager
def launching(
    spec: Spec,
    members: Mapping[str, bytes],
    ledger: Ledger,
    rounds: Sequence[Round],
    options: Sequence[str],
    **request: Any,
) -> Iterator[Launch]:
    """Start the pipeline's process. It and its local workers are stopped at the end of the block."""
    preflight(spec, members)
    distributions = list(pinned_versions(spec))
    described = [_describe(each, ledger, distributions) for each in rounds]
    with tempfile.TemporaryDirectory(prefix="pretrain-ops-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / sdist.FILE_NAME).write_bytes(sdist.pack(members))
        request |= {
            "options": ["--no_save_main_session", *options, f"--extra_package={folder / sdist.FILE_NAME}"],
            "rounds": described,
            "code_folder": str(sdist.write_files(members, folder / "code")),
            "code_key": sdist.key_of_files(members),
            "reply_path": str(folder / "reply"),
            "parent_pid": os.getpid(),
        }
        # Workers on this machine run this copy of the package, whose kernels are compiled.
        home, own_code = (
            Path(pretrain_ops.__file__).parents[1],
            sdist.write_files(sdist.own_files(spec), folder / "own"),
        )
        (folder / "own").mkdir(exist_ok=True)
        search = [
            str(own_code),
            *([] if home.name.endswith("-packages") else [str(home)]),
            os.environ.get("PYTHONPATH"),
        ]
        variables = {"PYTHONPATH": os.pathsep.join(filter(None, search)), "PYTHONSAFEPATH": "1", "TMPDIR": name}
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, home],
                stdin=subprocess.PIPE,  # Options may hold secrets, and a command line is public.
                stdout=log,
                stderr=log,
                env=os.environ | variables,
                start_new_session=True,
            )
        launch = Launch(process, folder)
        try:
            assert process.stdin is not None
            with suppress(BrokenPipeError), process.stdin:  # If it has died, its log says why.
                process.stdin.write(json.dumps(request).encode())
            yield launch
        finally:
            process.terminate()
            launch.has_ended(SECONDS_TO_CANCEL)
            with suppress(ProcessLookupError):  # The whole group has already exited.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
