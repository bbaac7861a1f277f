"""What workers are given, and that they refuse to work with anything else."""

import subprocess
import sys
import tomllib
import uuid
from importlib import metadata

import pytest

from pretrain_ops import distribution
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.record_checks import FileCheck
from pretrain_ops.pipeline.sdist.build_sdist import build_sdist
from pretrain_ops.runners import sdist, worker
from pretrain_ops.runners.ledger import Ledger
from pretrain_ops.runners.requirements import name_of
from pretrain_ops.spec import load_spec
from tests.runners.test_sdist import install

ELSEWHERE = {"kind": "beam", "options": ["--runner=FlinkRunner"]}
RECIPE = """
import psutil
from pretrain_ops.recipes import CustomRecipe
from {name}_parts import shared

class Mine(CustomRecipe):
    requirements = {requirements}

    def features(self, vocab_size): ...
    def make_records(self, documents, tokenizer, random): ...
"""


@pytest.fixture
def own_recipe(project, monkeypatch):
    """Gives a function that makes a spec for a recipe which imports psutil and a package beside it."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(*requirements):
        name = f"mine_{uuid.uuid4().hex}"
        (project.folder / f"{name}.py").write_text(RECIPE.format(name=name, requirements=requirements))
        (project.folder / f"{name}_parts").mkdir()
        (project.folder / f"{name}_parts/shared.py").write_text("")
        project.configure(recipe={"kind": f"{name}:Mine"}, runner=ELSEWHERE)
        return load_spec(project.spec_path)

    return write


def requirements(spec):
    project = tomllib.loads(sdist.sdist_members(spec)["pyproject.toml"].decode())["project"]
    assert not project["optional-dependencies"]
    return project["dependencies"]


def test_workers_get_the_launchers_versions_and_only_what_the_spec_needs(project):
    project.configure(runner=ELSEWHERE)

    local, remote = (requirements(load_spec(project.spec_path, [f"output={each}"])) for each in ("out", "gs://b/out"))

    pinned = ("numpy", "sentencepiece", "sentencex", "tokenizers")
    assert {f"{name}=={metadata.version(name)}" for name in pinned} <= set(local)
    assert set(map(name_of, remote)) - set(map(name_of, local)) == {"google-cloud-storage"}
    assert not [each for each in remote if "airflow" in each or "tensorflow" in each]


def test_a_new_requirement_of_the_core_is_pinned_with_no_further_word(project, monkeypatch):
    added = ["PSUtil[test]>=5", 'absent-here; python_version < "3"']
    monkeypatch.setattr(distribution, "REQUIREMENTS", [*distribution.REQUIREMENTS, *added])
    project.configure(runner=ELSEWHERE)

    found = requirements(load_spec(project.spec_path))

    assert f"PSUtil[test]=={metadata.version('psutil')}" in found
    assert "absent-here" not in map(name_of, found)


@pytest.mark.system
def test_a_recipes_own_code_and_requirements_reach_the_workers(own_recipe, tmp_path):
    spec = own_recipe("psutil")

    site = install(build_sdist(spec).path, tmp_path / "site")

    assert f"psutil=={metadata.version('psutil')}" in requirements(spec)
    subprocess.run([sys.executable, "-c", f"import {spec.recipe.kind.partition(':')[0]}"], cwd=site, check=True)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ((), "(?s)nothing was submitted: .*No module named 'psutil'"),
        (("psutil", "tensorflow"), "requires tensorflow, which is too large"),
        (("psutil", "absent-here"), "requires absent-here, which is not installed"),
    ],
)
def test_what_workers_would_lack_is_refused(own_recipe, declared, message):
    with pytest.raises(InputError, match=message):
        build_sdist(own_recipe(*declared))


@pytest.mark.parametrize("name", ["tokenizers", "Unicode", "pretrain-ops with the digest"])
def test_a_worker_with_other_versions_does_no_work(project, name):
    ledger = Ledger(folder=str(project.output), results=str(project.output / "results"))
    job = FileCheck(path="a", recipe=load_spec(project.spec_path).recipe, vocab_size=9, special_ids={}, records=None)
    job_list, (span,) = ledger.write_list([("key", job)])
    assignment = worker.Assignment(
        job_class="pretrain_ops.pipeline.record_checks:FileCheck",
        job_list=job_list,
        ledger=ledger,
        distributions=["tokenizers"],
        versions=worker.versions_here(["tokenizers"]) | {name: "0.1"},
    )

    with pytest.raises(InputError, match=f"A worker has {name} .*, but the launcher has 0.1"):
        worker.work_on(span, assignment.model_dump_json())

    assert isinstance(ledger.first_failure(["key"]).error(), InputError)
    assert ledger.find_results([("key", job)]) == {}
