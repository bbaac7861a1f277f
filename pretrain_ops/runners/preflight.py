"""Check on this machine that a worker could start from the sdist, before any worker is paid for."""

import json
import logging
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from io import BytesIO
from pathlib import Path

from pretrain_ops.errors import InputError
from pretrain_ops.runners import sdist
from pretrain_ops.runners.requirements import name_of, worker_requirements
from pretrain_ops.spec import Spec
from pretrain_ops.spec.runner import BeamRunnerSettings, PipelineSettings

logger = logging.getLogger(__name__)

_PROGRAM = """
import json, sys
sys.path += sys.argv[1:]
import pretrain_ops.runners.worker
import pretrain_ops.pipeline.validate.validate_records, pretrain_ops.pipeline.train.launch_training
pretrain_ops.recipes.restore_recipe(json.load(sys.stdin))
"""
_passed: set[str] = set()


def preflight(spec: Spec, members: Mapping[str, bytes]) -> None:
    """Import the workers' modules with only the standard library, the sdist, its requirements and Beam."""
    runner, key = spec.runner, sdist.key_of_files(members)
    elsewhere = not runner.is_on_this_machine if isinstance(runner, BeamRunnerSettings) else True
    if not isinstance(runner, PipelineSettings) or not elsewhere or key in _passed:
        return
    with tempfile.TemporaryDirectory(prefix="pretrain-ops-") as folder:
        with tarfile.open(fileobj=BytesIO(sdist.pack(members))) as archive:
            unpacked = {each.name: file.read() for each in archive if (file := archive.extractfile(each))}
        code = sdist.write_files(unpacked, Path(folder)) / sdist.ROOT_NAME
        site = link_distributions([*worker_requirements(spec), "apache-beam[gcp]"], Path(folder, "site"))
        ran = subprocess.run(
            [sys.executable, "-I", "-S", "-B", "-c", _PROGRAM, code, site],
            input=json.dumps(spec.recipe.model_dump(mode="json")),
            cwd=site,
            capture_output=True,
            text=True,
        )
    if ran.returncode:
        fault = ran.stderr.strip().rpartition("\n")[2] or f"exit status {ran.returncode}"
        raise InputError(
            f"Workers could not start from the sdist, so nothing was submitted: {fault}\n"
            "Workers have only pretrain-ops, your recipe's code, and the packages in the recipe's `requirements`. "
            "Add what is missing there."
        )
    _passed.add(key)
    logger.info("Checked that workers can start from the sdist")


def link_distributions(requirements: Iterable[str], site: Path) -> Path:
    """Fill a folder with links to those of the requirements that are installed here, and to all that they require."""
    from packaging.requirements import Requirement

    site.mkdir(parents=True, exist_ok=True)
    waiting, seen = [Requirement(each) for each in requirements], set()
    while waiting:
        requirement = waiting.pop()
        extras = {extra for extra in ("", *requirement.extras) if (name_of(requirement.name), extra) not in seen}
        seen |= {(name_of(requirement.name), extra) for extra in extras}
        found = next(iter(metadata.distributions(name=requirement.name)), None) if extras else None
        if found is None:
            continue
        for needed in map(Requirement, found.requires or ()):
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                waiting.append(needed)
        # Not `found.files`, which makes an object for each of many thousands of lines.
        listed = {line.partition(",")[0].partition("/")[0] for line in (found.read_text("RECORD") or "").splitlines()}
        for name in listed or {path.parts[0] for path in found.files or ()}:
            if name not in ("", "..", "__pycache__") and not (site / name).is_symlink():
                (site / name).symlink_to(str(found.locate_file(name)))
    return site
