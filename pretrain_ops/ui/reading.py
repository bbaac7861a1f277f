"""What the page shows of an output."""

import functools
import logging
import re
from typing import NamedTuple

from pretrain_ops.errors import ValidationError
from pretrain_ops.report.summary import SUMMARY_NAME, Summary
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.output import Build
from pretrain_ops.ui.places import Shelf

logger = logging.getLogger(__name__)

BUILD_ID = re.compile(r"[0-9a-f]{1,64}")
SHELVES: tuple[Shelf, ...] = ("builds", "failed")


class Entry(NamedTuple):
    shelf: Shelf
    summary: Summary


def file_inside(root: str, *names: str) -> str | None:
    """Return the file's location, unless it is missing or a symbolic link leads out of `root`."""
    store = store_for(root)
    location = store.resolve(files.join(root, *names))
    return location if location.startswith(files.join(store.resolve(root), "")) and store.is_file(location) else None


def history(output: str) -> list[Entry]:
    """Return the builds, with the newest first."""
    folders = [
        (shelf, name)
        for shelf in SHELVES
        for name in files.list_names(files.join(output, shelf))
        if BUILD_ID.fullmatch(name)
    ]
    entries = files.concurrently(lambda folder: _entry(output, *folder), folders, output)
    return sorted(filter(None, entries), key=lambda entry: entry.summary.created, reverse=True)


def _entry(output: str, shelf: Shelf, build_id: str) -> Entry | None:
    """Return None for a build that is being written or removed. The next build restores a summary that is missing."""
    load = _remembered_summary if shelf != "failed" and store_for(output).has_latency else _summary
    try:
        summary = load(output, shelf, build_id)
    except FileNotFoundError:
        return None
    except ValidationError as error:
        logger.warning("The Pretraining page leaves out a build: %s", error)
        return None
    return Entry(shelf, summary.model_copy(update={"build_id": build_id}))


def _summary(output: str, shelf: Shelf, build_id: str) -> Summary:
    location = file_inside(output, shelf, build_id, SUMMARY_NAME)
    if location is None or (shelf == "builds" and not Build(files.join(output, shelf, build_id)).is_published()):
        raise FileNotFoundError(location)
    return Summary.load(location)


# On an object store each look costs requests, and a published build never changes.
_remembered_summary = functools.lru_cache(maxsize=4096)(_summary)
