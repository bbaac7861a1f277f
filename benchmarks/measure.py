"""What a command costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

MB = 1_000_000
ROOT = Path(__file__).parents[1]

# On Linux a process's peak memory starts at that of the one that started it. So a small one starts the command.
_STARTER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(usage.ru_utime, usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    cpu_seconds: float
    """User plus system, with the children that the command waited for."""
    wall_seconds: float
    peak_bytes: int
    """The resident memory of the largest single process."""
    output: str
    system_seconds: float


def measure(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> Cost:
    with tempfile.NamedTemporaryFile("r") as report:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _STARTER, report.name, *command],
            capture_output=True,
            text=True,
            env={**os.environ, **(environment or {})},
        )
        wall_seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        user, system, peak_kibibytes = map(float, report.read().split())
        return Cost(user + system, wall_seconds, int(peak_kibibytes) * 1024, done.stdout, system)
