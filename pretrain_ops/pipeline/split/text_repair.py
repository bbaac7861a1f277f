"""Making damaged blocks of `store/text` again, all at once and in the run that finds the first.

Blocks are checked as they are read, so a sound store costs nothing extra.
"""

import logging
import re
from collections.abc import Callable
from typing import TypeVar

from pretrain_ops.progress import still_working
from pretrain_ops.sharding.stored_blocks import DamagedText, is_sound
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
_BLOCK = re.compile(r"[0-9a-f]{2}/[0-9a-f]{32}")


def repairing_text(output: Output, work: Callable[[], Result], restore: Callable[[], object] | None = None) -> Result:
    """Do the work, and once more if it meets a damaged block. `restore` stores missing blocks, if the work does not."""
    try:
        return work()
    except DamagedText:
        removed = _remove_damaged_blocks(output.text_folder)
    logger.warning("%s has missing or damaged blocks (%d damaged), which are made again.", output.text_folder, removed)
    if restore:
        restore()
    return work()


def _remove_damaged_blocks(folder: str) -> int:
    def remove_if_damaged(name: str) -> bool:
        location = files.join(folder, name)
        try:
            is_damaged = not is_sound(files.base_name(name), files.read_bytes(location))
        except FileNotFoundError:  # Another run has just removed it.
            return False
        if is_damaged:
            files.remove(location)
        return is_damaged

    with still_working("Checking the stored text"):
        names = [name for name, _ in files.walk(folder) if _BLOCK.fullmatch(name)]
        return sum(files.concurrently(remove_if_damaged, names, folder))
