"""`LATEST` moves only to a build of a newer corpus, and the history stands in for it when it is damaged."""

import logging
from contextlib import suppress

from pretrain_ops.errors import ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.history import (
    has_description,
    last_description,
    last_publication,
    mended_manifest,
    publications,
    was_read_later,
)
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import publishing

logger = logging.getLogger(__name__)


def latest_build(output: Output) -> Build | None:
    """Return the build that `LATEST` names. If it names none, return the newest that is no experiment."""
    return _named_build(output) or _newest_own_build(output)


def latest_description(output: Output) -> Manifest | None:
    """Return the manifest that a new build is compared with."""
    latest = latest_build(output)
    return last_description(output, latest) if latest else None


def mend_latest(output: Output) -> Build | None:
    """Return the latest build, and restore `LATEST` if it is missing or damaged."""
    if not (latest := _named_build(output)) and _newest_own_build(output):
        with publishing(output):
            if not (latest := _named_build(output)) and (latest := _newest_own_build(output)):
                logger.warning("%s named no build. By the history it is %s.", output.latest_path, latest.id)
                output.set_latest(latest.id)
    return latest


def is_overtaken(output: Output, read_at: float) -> bool:
    """Tell whether the latest build is of a later state of the corpus than a run that began to read then."""
    if not (latest := latest_build(output)):
        return False
    publication = last_publication(output, latest)
    return not publication.is_experiment and was_read_later(publication, read_at)


def _named_build(output: Output) -> Build | None:
    with suppress(ValidationError):  # It holds no id, which is as if it were missing.
        if (named := output.latest()) and not named.is_published():
            if not (files.exists(named.path) and has_description(output, named)):
                return None
            mended_manifest(output, named)
        return named
    return None


def _newest_own_build(output: Output) -> Build | None:
    return next((build for build, each in publications(output).items() if not each.is_experiment), None)
