"""The extras under the versions of Airflow 3.3.2's release day, which is what its constraints file pins."""

import os
import re
import subprocess
import sys

import pytest

from pretrain_ops.runners.requirements import name_of
from tests.airflow.airflow_home import REPOSITORY
from tests.installs.environments import UV, Environment, copy_source

pytestmark = pytest.mark.long

RELEASE_DAY = "--exclude-newer=2026-09-18"
AIRFLOW = ["apache-airflow[google,apache-beam,amazon,celery,cncf-kubernetes]==3.3.2"]
NEWER = ["fastwarc", "llvmlite", "numba", "resiliparse", "sentencepiece", "sentencex"]
"""Our own requirements that are newer. Airflow's constraints cannot pin them, since it does not depend on them."""
FLOORS = ["apache-airflow-providers-apache-beam==6.2.3", "apache-beam==2.76.0", "google-cloud-storage==3.14.1"]
TEST_TOOLS = ["gcp-storage-emulator", "hypothesis", "pip", "psutil", "pytest", "pytest-timeout", "setuptools"]
TESTS = [
    "tests/compat/test_beam.py",
    "tests/compat/test_google_storage.py",
    "tests/gcs/test_credentials.py",
    "tests/gcs/test_objects.py",
    "tests/dataflow/test_jobs.py::test_polling_outlasts_503s_and_the_settings_reach_dataflow",
    "tests/dataflow/test_jobs.py::test_a_job_of_our_name_that_is_not_on_record_is_joined",
    "tests/dataflow/test_jobs.py::test_a_full_quota_is_worth_a_retry",
    "tests/airflow/test_dataflow_tasks.py::test_a_kill_cancels_that_job_once_and_no_other",
    "tests/airflow/test_vertex_task.py::test_a_kill_cancels_the_job",
]


def resolve(requirements, *flags):
    command = [UV, "pip", "compile", "--quiet", "--python", sys.executable, RELEASE_DAY, *flags, "-"]
    ran = subprocess.run(command, input="\n".join(requirements), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", ran.stdout))


@pytest.fixture(scope="module")
def resolve_extras(tmp_path_factory):
    source = copy_source(tmp_path_factory.mktemp("source"))
    exempt = [f"--exclude-newer-package={name}=false" for name in NEWER]
    return lambda extras, *more: resolve([f"pretrain-ops[{extras}] @ {source.as_uri()}", *more], *exempt)


def test_the_extras_resolve_and_only_gcp_brings_googles_packages(resolve_extras):
    assert not resolve(AIRFLOW).keys() & set(NEWER)
    assert int(resolve_extras("airflow,gcp")["apache-airflow-providers-google"].partition(".")[0]) >= 22
    assert "botocore" in resolve_extras("airflow,aws")
    assert [name for name in resolve_extras("airflow") if re.search("google-(cloud|auth)|beam|-google", name)] == []
    assert [name for name in resolve_extras("google") if "airflow" in name] == []


@pytest.mark.timeout(3000)
def test_storage_dataflow_and_vertex_work_at_the_floors(resolve_extras, tmp_path):
    pins = [f"{name}=={version}" for name, version in resolve_extras("airflow,gcp", *FLOORS).items()]
    user = Environment(tmp_path)
    tools = [each for each in TEST_TOOLS if each not in map(name_of, pins)]
    install = [UV, "pip", "install", "--quiet", "--python", user.prefix / "bin/python"]
    subprocess.run([*install, *pins, *tools], check=True)
    subprocess.run([*install, "--no-deps", copy_source(tmp_path / "source")], check=True)

    variables = user.variables | {"HOME": os.path.expanduser("~")}  # The compiled kernels are there.
    subprocess.run([user.prefix / "bin/python", "-m", "pytest", *TESTS], cwd=REPOSITORY, env=variables, check=True)
