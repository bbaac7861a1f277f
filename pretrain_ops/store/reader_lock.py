"""A reader holds a lock on its build, so that `gc` leaves the build for as long as the reader lives."""

import logging
import re
import secrets
import weakref
from contextlib import ExitStack

from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import wait_for_gc

logger = logging.getLogger(__name__)


class ReaderLock:
    """The lock lasts until it is released, nothing refers to it, or the process ends."""

    def __init__(self, build: Build) -> None:
        stack = ExitStack()
        self._finalizer = weakref.finalize(self, _release, stack)
        builds = files.parent(build.path)
        output = Output(files.parent(builds))
        try:
            # A build that was copied out of its output is out of gc's reach.
            if files.base_name(builds) == "builds" and not builds.endswith("://builds") and _has_store(output):
                stack.enter_context(files.lock(output.in_store("running", f"{build.id}-{secrets.token_hex(8)}.lock")))
                wait_for_gc(output)
        except (OSError, PretrainOpsError) as error:
            logger.info("Build %s cannot be locked, so `keep` may remove it while it is read: %s", build.id, error)

    def release(self) -> None:
        self._finalizer()


def is_being_read(output: Output, build: Build) -> bool:
    """Tell whether a reader locks the build, and remove killed readers' locks. The caller holds `gc`'s lock."""
    names = files.list_names(output.in_store("running"))
    locks = (output.in_store("running", name) for name in names if re.fullmatch(rf"{build.id}-\w+\.lock", name))
    try:
        return any(map(files.is_locked, locks))
    except PermissionError:  # The lock is another user's, who may well be reading.
        return True


def _has_store(output: Output) -> bool:
    return files.exists(output.in_store("records"))


def _release(stack: ExitStack) -> None:
    try:
        stack.close()
    except (OSError, PretrainOpsError) as error:  # The records were read, and gc removes a lock that nobody holds.
        logger.info("A reader's lock could not be released: %s", error)
