"""Ctrl-C while the first build on a machine waits for a kernel to be compiled."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from tests.project import PROGRAM


def family_once_compiling(build, by_worker):
    """Wait until the build, or else one of its workers, runs a compiler that has loaded Numba. Return all processes."""
    while build.poll() is None:
        with suppress(psutil.Error):
            for each in (family := build.children(recursive=True)):
                is_compiler = "kernels.compiler" in " ".join(each.cmdline()) and (each.ppid() != build.pid) == by_worker
                if is_compiler and any("numba" in part.path for part in each.memory_maps()):
                    return family
        time.sleep(0.02)
    pytest.fail(f"The build ended without such a compiler: {build.stderr.read()}")


@pytest.mark.parametrize(
    ("workers", "by_worker"),
    [(1, False), *(pytest.param(*each, marks=pytest.mark.long) for each in [(2, False), (1, True), (2, True)])],
)
def test_ctrl_c_during_a_compilation_stops_the_build_and_every_process(project, workers, by_worker):
    command = [*PROGRAM, "build", project.spec_path, f"--set=runner.workers={workers}"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(project.folder / "kernels")}
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True) as build:
        family = family_once_compiling(build, by_worker)
        os.killpg(build.pid, signal.SIGINT)  # A terminal signals the whole group.
        assert build.wait(60) == 128 + signal.SIGINT
        assert [each for each in family if each.is_running()] == []
        log = build.stderr.read()

    assert log.endswith("Stopped. Finished work is kept.\n")
    assert "Traceback" not in log
