"""Any number of builds may use an output at once, or one `gc`.

Each side first takes its own lock, and then looks for the other's, so both cannot go ahead.
"""

import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pretrain_ops.progress import still_working
from pretrain_ops.storage import files
from pretrain_ops.storage.leases import Busy, CannotLock
from pretrain_ops.store.output import Output

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.1


@contextmanager
def using(output: Output) -> Iterator[None]:
    """Keep `gc` out, after waiting for one that has begun."""
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(files.lock(output.in_store("running", f"{secrets.token_hex(8)}.lock")))
                break
            except Busy:
                continue  # `gc` was looking at it in that instant.
            except CannotLock:
                break  # Nor can `gc`, which then refuses to run.
        wait_for_gc(output)
        yield


def wait_for_gc(output: Output) -> None:
    with still_working("Waiting for gc to end"):
        while files.is_locked(output.in_store("gc.lock")):
            time.sleep(SECONDS_BETWEEN_LOOKS)


@contextmanager
def publishing(output: Output) -> Iterator[None]:
    """Let one run at a time look at `LATEST` and move it."""
    with ExitStack() as stack:
        with still_working("Waiting for another build to be published"):
            while True:
                try:
                    stack.enter_context(files.lock(output.in_store("running", "publishing.lock")))
                    break
                except Busy:
                    time.sleep(SECONDS_BETWEEN_LOOKS)
                except CannotLock:
                    break  # Only runs that publish in the same instant can then get in each other's way.
        yield


@contextmanager
def alone(output: Output) -> Iterator[None]:
    """Keep builds out of the output. Raise `Busy` if one is using it."""
    with files.lock(output.in_store("gc.lock")):
        if any(files.is_locked(location) for location in build_locks(output)):
            raise Busy(f"A build is running in {output.path}.")
        yield


def build_locks(output: Output) -> list[str]:
    """Return the lock files of the builds that are running, and of those that were killed."""
    names = files.list_names(output.in_store("running"))
    return [output.in_store("running", name) for name in names if re.fullmatch(r"[0-9a-f]{16}\.lock", name)]
