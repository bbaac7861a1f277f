import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from pretrain_ops import distribution
from pretrain_ops.pipeline.sdist.build_sdist import build_sdist
from pretrain_ops.spec import load_spec

ROOT = Path(distribution.__file__).parents[1]
PRINT_SDIST = (
    "import sys, pretrain_ops; from pretrain_ops.spec import load_spec; "
    "from pretrain_ops.pipeline.sdist.build_sdist import build_sdist; "
    "assert pretrain_ops.__file__.startswith(sys.path[0] or __import__('os').getcwd()), pretrain_ops.__file__; "
    "print(build_sdist(load_spec(sys.argv[1])).path)"
)


def sdist_by_the_code_in(folder, project):
    command = [sys.executable, "-c", PRINT_SDIST, project.spec_path]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def install(source, target):
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return target


def test_the_sdist_is_kept_until_the_code_changes(project):
    first = Path(build_sdist(load_spec(project.spec_path)).path)
    made = first.stat()
    copy = shutil.copytree(ROOT / "pretrain_ops", project.folder / "copy/pretrain_ops")

    assert sdist_by_the_code_in(copy.parent, project) == str(first)
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (made.st_ino, made.st_mtime_ns)

    (copy / "added.py").write_text("ADDED = True\n")
    changed = sdist_by_the_code_in(copy.parent, project)

    assert changed != str(first)
    with tarfile.open(changed) as archive:
        assert any(name.endswith("/pretrain_ops/added.py") for name in archive.getnames())


@pytest.mark.system
def test_an_installed_sdist_makes_the_same_sdist(project):
    sdist = build_sdist(load_spec(project.spec_path)).path

    site = install(sdist, project.folder / "site")

    assert sdist_by_the_code_in(site, project) == sdist
    metadata = next(site.glob("*.dist-info/METADATA")).read_text().splitlines()
    core = [line for line in metadata if line.startswith("Requires-Dist") and "extra ==" not in line]
    assert len(core) == len(distribution.REQUIREMENTS)
    assert not any(heavy in line for line in core for heavy in ("airflow", "tensorflow", "beam"))
