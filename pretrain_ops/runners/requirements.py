"""What workers install, and which versions they must share with the launcher."""

import re
from importlib import metadata

from pretrain_ops import distribution
from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError
from pretrain_ops.spec import Spec
from pretrain_ops.storage import backend_for

_NEVER = re.compile(r"apache-airflow(-.*)?|tensorflow(-cpu|-gpu)?")


def name_of(requirement: str) -> str:
    """Return a requirement's name in the one spelling that installers compare."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def installed_version(name: str) -> str:
    """Return the version without a local part such as `+cpu`, which an index does not have."""
    return metadata.version(name).partition("+")[0]


def worker_requirements(spec: Spec) -> list[str]:
    """Return what a worker installs. Beam is left out, since a worker's image has it."""
    from packaging.requirements import Requirement  # It comes with Beam.
    from packaging.specifiers import SpecifierSet

    pins, requirements = pinned_versions(spec), []
    for name, text in _needed(spec).items():
        requirement = Requirement(text)
        if name in pins:
            requirement.specifier = SpecifierSet(f"=={pins[name]}")
        requirements.append(str(requirement))
    return sorted(requirements)


def pinned_versions(spec: Spec) -> dict[str, str]:
    """Return the installed version of each package that may affect the records, as a recipe's or format's may."""
    decisive = [*_own_requirements(spec), *container_for(spec.record_format).requirements]
    free = set(distribution.ANY_VERSION_ON_WORKERS) - set(map(name_of, decisive))
    pins = {}
    for name in sorted(_needed(spec).keys() - free):
        if _NEVER.fullmatch(name):
            raise InputError(
                f"recipe: {spec.recipe.kind} requires {name}, which is too large for every worker to install. "
                "Remove it from the recipe's `requirements`, or use the local runner."
            )
        try:
            pins[name] = installed_version(name)
        except metadata.PackageNotFoundError:
            raise InputError(
                f"recipe: {spec.recipe.kind} requires {name}, which is not installed here, so workers cannot be given "
                f"its version. Run `pip install {name}`."
            ) from None
    return pins


def _own_requirements(spec: Spec) -> list[str]:
    return [*spec.recipe.requirements, *(name for step in spec.curation_steps for name in step.requirements)]


def _needed(spec: Spec) -> dict[str, str]:
    """Return the requirements by name. Workers have the launcher's Python, so a marker means the same to both."""
    from packaging.requirements import Requirement

    backends = map(backend_for, [spec.output, *spec.corpus.all_paths])
    extras = [text for backend in backends if backend.extra for text in distribution.EXTRAS[backend.extra]]
    needed = {}
    for text in [*_own_requirements(spec), *distribution.REQUIREMENTS, *extras]:
        marker = Requirement(text).marker
        if name_of(text) != "apache-beam" and (not marker or marker.evaluate()):
            needed[name_of(text)] = text
    return needed
