"""Beam's private names, in a process of their own, since Beam takes over logging."""

import subprocess
import sys

PROGRAM = """
import inspect
from apache_beam.runners.dataflow.internal import apiclient
from apache_beam.runners.portability.fn_api_runner import fn_runner, worker_handlers
from pretrain_ops._compat import beam

assert f"raise {beam.job_exists_error().__name__}(" in inspect.getsource(apiclient)
assert f"name={beam.WORKER_THREAD!r}" in inspect.getsource(worker_handlers.SubprocessSdkWorkerHandler)
assert "worker_handler_manager.close_all()" in inspect.getsource(fn_runner)
beam.never_wait_for_workers()
worker_handlers.WorkerHandlerManager.close_all(None)
"""


def test_beam_still_uses_the_names_that_we_rely_on():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
