"""Storing an sdist of the running code."""

import logging

from pretrain_ops.runners import sdist
from pretrain_ops.runners.preflight import preflight
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)


class Sdist(Stored):
    path: str


def build_sdist(spec: Spec) -> Sdist:
    """Store an sdist of the code that is running, unless one with the same content is there."""
    members = sdist.sdist_members(spec)
    preflight(spec, members)
    path = Output(spec.output).in_store("sdists", sdist.key_of_files(members), sdist.FILE_NAME)
    cached = files.exists(path)
    if not cached:
        files.write_bytes(path, sdist.pack(members))
    logger.info("%s the sdist %s", "Reused" if cached else "Built", path)
    return Sdist(path=path)
