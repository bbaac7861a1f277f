"""The earlier release that speed is compared with. It comes from this checkout's git history."""

import compileall
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

from benchmarks.measure import ROOT

VERSION, COMMIT = "0.1.0", "bdbd61f"
SPEED_UP = 1.4
"""How many times as fast as that release a build must be."""


def environment() -> dict[str, str]:
    """Return the variables that make `pretrain-ops` run that release, on the libraries that are installed here."""
    folder = Path(sys.prefix, "peers", f"pretrain-ops-{VERSION}")
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(unfinished, filter="data")
        compileall.compile_dir(unfinished / "pretrain_ops", quiet=1)
        unfinished.rename(folder)
    return {"PYTHONPATH": str(folder)}
