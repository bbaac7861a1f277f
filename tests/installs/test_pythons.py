"""The core's tests on each supported Python, without the large libraries. `-k 3.13` chooses one version."""

import subprocess

import pytest

from tests.airflow.airflow_home import REPOSITORY
from tests.airflow.checkout import program
from tests.installs.environments import HEAVY, Environment, copy_source
from tests.kernel_cache import SHARED_KERNELS

pytestmark = pytest.mark.long

TEST_TOOLS = ["gcp-storage-emulator", "google-cloud-storage", "hypothesis", "psutil", "pytest", "pytest-timeout"]
TEST_TOOLS += ["av", "h5py", "markdown-it-py", "soundfile"]  # The tests' shared helpers import these.
CORE_TESTS = [
    *("tests/spec", "tests/documents", "tests/curation", "tests/kernels", "tests/store", "tests/test_processes.py"),
    *(f"tests/recipes/test_{name}.py" for name in ("bert_records", "xlnet_records", "packed")),
    *("tests/cli/test_ctrl_c.py", "tests/pipeline/test_crashes.py"),
]


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_the_core_passes_its_tests(version, tmp_path):
    create = [program("micromamba"), "create", "--quiet", "--yes", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", tmp_path / "python", f"python={version}"], check=True)
    user = Environment(tmp_path / "user", tmp_path / "python/bin/python")
    user.install(copy_source(tmp_path / "source"), *TEST_TOOLS)
    assert user.run("python", "--version").startswith(f"Python {version}.")
    assert not user.installed() & HEAVY

    command = [user.prefix / "bin/pytest", "--quiet", "-p", "no:cacheprovider", "-m", "not system and not long"]
    subprocess.run([*command, *CORE_TESTS], cwd=REPOSITORY, env=user.variables | SHARED_KERNELS, check=True)
