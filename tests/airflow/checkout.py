"""A copy of the checkout's demo and deployment files, so that what they write lands in a test's folder."""

import os
import shutil
import sys
from pathlib import Path

from tests.airflow.airflow_home import AIRFLOW_TIMING, REPOSITORY


def copy_checkout(folder):
    for name in ("dags", "demo", "docker", "plugins"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Makefile", "Dockerfile", "docker-compose.yaml"):
        shutil.copy(REPOSITORY / name, folder)
    (folder / ".venv").symlink_to(sys.prefix)
    return folder


def plain_environment():
    """As in a user's shell, with this Python's programs first, and time limits that suit a busy machine."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "MAKE"))} | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        **AIRFLOW_TIMING,
        "NO_GCE_CHECK": "true",
        "no_proxy": "127.0.0.1",
    }


def program(name, *more_folders):
    folders = [REPOSITORY / ".programs/bin", os.environ["PATH"], *more_folders]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, f"This test needs {name}. `.ci/install-programs` installs it."
    return found
