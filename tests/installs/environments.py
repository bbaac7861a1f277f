"""The package as users get it, in virtual environments that know nothing of this checkout."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.airflow.airflow_home import REPOSITORY

UV = Path(sys.executable).with_name("uv")
CONSTRAINTS = REPOSITORY / "constraints.txt"
HEAVY = {"apache_airflow", "apache_airflow_core", "apache_beam", "keras", "tensorflow", "torch", "transformers"}
# Root writes to any folder, unless it gives up the right to.
_OBEYING_PERMISSIONS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []


def copy_source(folder):
    """What a build sees of a clone, with some of what it must leave out. Building writes there, so not in ours."""
    for name in ("pretrain_ops", "benchmarks", "dags", "tests"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def build_wheel(folder):
    source = copy_source(folder / "source")
    _uv("build", "--wheel", "--python", sys.executable, "--build-constraints", CONSTRAINTS, "-o", folder, source)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    return wheel


def commit_source(folder):
    """Gives the URL of a new repository, since the checkout itself may be none, or hold changes."""
    copy_source(folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for arguments in (["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "--message=Source"]):
        subprocess.run(["git", *arguments], cwd=folder, env=plain, check=True)
    return f"git+{folder.as_uri()}"


def _uv(*arguments):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    subprocess.run([UV, "--quiet", *arguments], env=variables, check=True)


class Environment:
    """A virtual environment, with a home and temporary files of its own."""

    def __init__(self, folder, python=sys.executable):
        self.prefix, self.home, self.temporary = folder / "venv", folder / "home", folder / "tmp"
        self.home.mkdir(parents=True)
        self.temporary.mkdir()
        self.variables = {
            "PATH": os.pathsep.join([str(self.prefix / "bin"), os.environ["PATH"]]),
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "NO_GCE_CHECK": "true",
        }
        _uv("venv", "--python", python, self.prefix)

    def install(self, *arguments):
        pins = ["--constraints", CONSTRAINTS, "--build-constraints", CONSTRAINTS]
        _uv("pip", "install", "--python", self.prefix / "bin/python", *pins, *arguments)

    def installed(self):
        return {path.name.partition("-")[0] for path in self.prefix.glob("lib/*/site-packages/*.dist-info")}

    def megabytes(self):
        return sum(path.stat().st_size for path in self.prefix.glob("lib/**/*") if path.is_file()) / 1e6

    def attempt(self, program, *arguments):
        command = [*_OBEYING_PERMISSIONS, self.prefix / "bin" / program, *arguments]
        return subprocess.run(command, cwd=self.home, env=self.variables, capture_output=True, text=True)

    def run(self, program, *arguments):
        ran = self.attempt(program, *arguments)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    @contextmanager
    def read_only(self):
        """The install and the home. Install with `--link-mode=copy`, or the mode would change in uv's cache too."""
        subprocess.run(["chmod", "-R", "a-w", self.prefix, self.home], check=True)
        try:
            yield
        finally:
            subprocess.run(["chmod", "-R", "u+w", self.prefix, self.home], check=True)
