"""The history of an output, as the page shows it."""

import functools
import logging
import re
from typing import NamedTuple

from pretrain_ops.errors import ValidationError
from pretrain_ops.report.summary import SUMMARY_NAME, Summary
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.history import Occasion, last_publication
from pretrain_ops.store.output import Build, Output
from pretrain_ops.ui.places import Shelf

logger = logging.getLogger(__name__)

BUILD_ID = re.compile(r"[0-9a-f]{1,64}")
SHELVES: tuple[Shelf, ...] = ("builds", "failed")


class Entry(NamedTuple):
    """One publication of a build, or a failed validation."""

    shelf: Shelf
    summary: Summary
    occasion: Occasion
    is_repeat: bool = False
    """Whether the build had been published before."""
    is_current: bool = True
    """Whether this is the build's last publication. An experiment that reproduced a regular build does not count."""


def file_inside(root: str, *names: str) -> str | None:
    """Return the file's location, unless it is missing or a symbolic link leads out of `root`."""
    store = store_for(root)
    location = store.resolve(files.join(root, *names))
    return location if location.startswith(files.join(store.resolve(root), "")) and store.is_file(location) else None


def history(output: str) -> list[Entry]:
    """Return each publication and failed validation, with the newest first."""
    folders = [
        (shelf, name)
        for shelf in SHELVES
        for name in files.list_names(files.join(output, shelf))
        if BUILD_ID.fullmatch(name)
    ]
    found = files.concurrently(lambda folder: _entries(output, *folder), folders, output)
    return sorted((each for entries in found for each in entries), key=lambda each: each.occasion.at, reverse=True)


def _entries(output: str, shelf: Shelf, build_id: str) -> list[Entry]:
    """Return a build's entries. It has none while it is being written or removed, or if its summary is missing."""
    load = _remembered_summary if shelf != "failed" and store_for(output).has_latency else _summary
    try:
        summary = load(output, shelf, build_id).model_copy(update={"build_id": build_id})
    except FileNotFoundError:
        return []
    except ValidationError as error:
        logger.warning("The Pretraining page leaves out a build: %s", error)
        return []
    if shelf == "failed":
        return [Entry(shelf, summary, Occasion(at=summary.created, reasons=[f"Failed: {summary.failure}"]))]
    noted = last_publication(Output(output), Output(output).build(build_id))
    occasions = noted.occasions or [Occasion(at=summary.created, reasons=[], is_experiment=noted.is_experiment)]
    current = ([each for each in occasions if not each.is_experiment] or occasions)[-1]
    return [Entry(shelf, summary, each, number > 0, each is current) for number, each in enumerate(occasions)]


def _summary(output: str, shelf: Shelf, build_id: str) -> Summary:
    location = file_inside(output, shelf, build_id, SUMMARY_NAME)
    if location is None or (shelf == "builds" and not Build(files.join(output, shelf, build_id)).is_published()):
        raise FileNotFoundError(location)
    return Summary.load(location)


# On an object store each look costs requests, and a published build's figures never change.
_remembered_summary = functools.lru_cache(maxsize=4096)(_summary)
