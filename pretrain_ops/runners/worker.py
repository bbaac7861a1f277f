"""The entry point of a Beam worker."""

import functools
import pkgutil
import sys
import threading
import traceback
import unicodedata
from collections import Counter
from collections.abc import Iterable
from importlib import metadata
from typing import Any

from pretrain_ops.errors import InputError, PretrainOpsError, RunError, explaining_os_errors
from pretrain_ops.runners import sdist
from pretrain_ops.runners.jobs import Job
from pretrain_ops.runners.ledger import Entry, Ledger, Span, read_entries
from pretrain_ops.runners.requirements import installed_version
from pretrain_ops.storage import files
from pretrain_ops.store.stored import Stored

# Some runners give a process several threads, and a loaded tokenizer keeps state between calls.
_one_at_a_time = threading.Lock()


class Assignment(Stored):
    """The settings that all workers of a pipeline share."""

    job_class: str
    job_list: str
    ledger: Ledger
    distributions: list[str]
    versions: dict[str, str]


def versions_here(distributions: Iterable[str]) -> dict[str, str]:
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "Unicode": unicodedata.unidata_version,
        "pretrain-ops with the digest": _package_key(),
        **{name: _version(name) for name in distributions},
    }


def work_on(span: Span, assignment_json: str) -> Counter[str]:
    """Do a span's jobs and store their results. Return the amounts to add to the counters."""
    assignment, counters = Assignment.model_validate_json(assignment_json), Counter[str]()
    for entry in read_entries(assignment.job_list, span):
        try:
            if files.is_file(assignment.ledger.stop_marker):
                raise RunError("The run that submitted this job was stopped.")
            _check_versions(assignment)
            counters.update(_do(entry, assignment))
        except PretrainOpsError as error:
            assignment.ledger.put_failure(entry.key, error)
            raise
    return counters


def _do(entry: Entry, assignment: Assignment) -> dict[str, int]:
    name = assignment.job_class
    try:
        with explaining_os_errors(), _one_at_a_time:
            job: Job[Any] = pkgutil.resolve_name(assignment.job_class).model_validate(entry.job)
            name = str(job)
            result = job()
            assignment.ledger.put_result(entry.key, result)
            return job.counters(result)
    except PretrainOpsError:
        raise
    except Exception as error:
        raise RunError(f"The worker on {name} failed:\n{traceback.format_exc()}") from error


def _check_versions(assignment: Assignment) -> None:
    for name, version in versions_here(assignment.distributions).items():
        if version != assignment.versions.get(name):
            raise InputError(
                f"A worker has {name} {version}, but the launcher has {assignment.versions.get(name)}, so its records "
                "could differ. Install the launcher's version on the workers, and restart them."
            )


@functools.cache
def _package_key() -> str:
    return sdist.key_of_files(sdist.package_files())[:12]


@functools.cache
def _version(name: str) -> str:
    try:
        return installed_version(name)
    except metadata.PackageNotFoundError:
        return "missing"
