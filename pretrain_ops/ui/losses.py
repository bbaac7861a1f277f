"""Loss curves, from the figures that an output's trainings write. A long file is read in stretches."""

import json
import math
import re
from statistics import fmean
from typing import NamedTuple

from pretrain_ops.report.plots import Point
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.core import FileInfo
from pretrain_ops.training.job import METRICS_NAME, VALIDATION_NAME
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.reading import file_inside

STRETCHES, STRETCH_BYTES = 64, 1 << 12
MOST_POINTS = 200


class Curve(NamedTuple):
    name: str
    points: list[Point]
    """The finite losses, averaged down to `MOST_POINTS`."""
    first: Point
    last: Point
    held_out: "Curve | None" = None


def newest_curves(places: Places, count: int) -> list[Curve]:
    models = files.list_names(files.join(places.output, "models"))
    folders: dict[str, tuple[str, ...]] = {name: (places.output, "models", name) for name in models}
    if given := places.model_dir:
        folders[files.base_name(given)] = (given,)
        # Later builds and experiments train beside it.
        parent, _, own = given.rstrip("/").rpartition("/")
        beside = re.compile(rf"{re.escape(own)}-[0-9a-f]{{16}}(-[0-9a-f]{{8}})?")
        neighbours = [] if parent.endswith(":/") else files.list_names(f"{parent}/")  # A bucket has none.
        folders |= {name: (f"{parent}/", name) for name in neighbours if beside.fullmatch(name)}
    infos = files.concurrently(lambda folder: _info(folder, METRICS_NAME), folders.values(), places.output)
    found = [(name, info) for name, info in zip(folders, infos, strict=True) if info]
    found.sort(key=lambda each: each[1].modified_at, reverse=True)
    curves = filter(None, (_curve(name, info) for name, info in found[:count]))
    return [curve._replace(held_out=_held_out(folders[curve.name])) for curve in curves]


def _held_out(folder: tuple[str, ...]) -> Curve | None:
    info = _info(folder, VALIDATION_NAME)
    return _curve("validation", info) if info else None


def _info(folder: tuple[str, ...], name: str) -> FileInfo | None:
    location = file_inside(*folder, name)
    return store_for(location).stat(location) if location else None


def _curve(name: str, info: FileInfo) -> Curve | None:
    location, size = info.location, info.size
    stretches = [(0, size)]
    if size > STRETCHES * STRETCH_BYTES:
        starts = (number * (size - STRETCH_BYTES) // (STRETCHES - 1) for number in range(STRETCHES))
        stretches = [(start, start + STRETCH_BYTES) for start in starts]
    contents = files.concurrently(lambda stretch: files.read_bytes(location, *stretch), stretches, location)
    runs = [list(filter(None, map(_point, content.splitlines()))) for content in contents]
    points = [point for run in runs for point in run]
    if len(stretches) == 1:
        width = len(points) // MOST_POINTS + 1
        runs = [points[at : at + width] for at in range(0, len(points), width)]
    finite = ([point for point in run if math.isfinite(point[1])] for run in runs)
    means = [(run[-1][0], fmean(loss for _, loss in run)) for run in finite if run]
    return Curve(name, means, points[0], points[-1]) if means else None


def _point(line: bytes) -> Point | None:
    """Return None for a line that is torn, by the ends of a stretch or by a trainer that is writing it."""
    try:
        found = json.loads(line)
        return int(found["step"]), float(found["loss"])
    except (ValueError, KeyError, TypeError, OverflowError):
        return None
