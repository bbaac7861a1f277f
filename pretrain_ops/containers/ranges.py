"""Read many small byte ranges of many files into one array, with few requests."""

import itertools
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers.errors import UnreadableFile
from pretrain_ops.records.schema import Indices
from pretrain_ops.storage import files, store_for

LARGEST_GAP = 1 << 16
"""On an object store, ranges with no more than this between them share a request."""
REQUEST_BYTES = 1 << 21
"""A request covers about this much at most, so that those in flight take little memory."""


def read_ranges(locations: Sequence[str], places: Indices, starts: Indices, ends: Indices) -> NDArray[np.uint8]:
    """Return the bytes of each range, one after another. `places` says which of the locations each range is in.

    The ranges must be sorted by place and then by start, and must not overlap.
    """
    targets = np.concatenate([[0], np.cumsum(ends - starts)])
    content = np.empty(targets[-1], np.uint8)
    # A run is a stretch of ranges that follow each other without a gap.
    cuts = np.flatnonzero((np.diff(places, prepend=-1) != 0) | (starts != np.roll(ends, 1)) | _crosses(starts))
    edges = targets[np.append(cuts, len(starts))].tolist()
    view = content.data
    runs = zip(places[cuts].tolist(), starts[cuts].tolist(), itertools.pairwise(edges), strict=True)
    requests: list[tuple[int, list[_Run]]] = []
    for place, its_runs in itertools.groupby(runs, key=lambda run: run[0]):
        wanted = [(start, view[first:last]) for _, start, (first, last) in its_runs]
        if path := store_for(locations[place]).local_path(locations[place]):
            _read_in_place(path, place, wanted)
        else:
            requests += ((place, request) for request in _as_requests(wanted))
    if requests:
        files.concurrently(lambda each: _request(locations[each[0]], *each), requests, locations[requests[0][0]])
    return content


_Run = tuple[int, memoryview]
"""Where a run starts in its file, and the memory that it fills."""


def _crosses(starts: Indices) -> NDArray[np.bool_]:
    is_new: NDArray[np.bool_] = np.diff(starts // REQUEST_BYTES, prepend=-1) != 0
    return is_new


def _read_in_place(path: str, place: int, runs: list[_Run]) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError as error:
        raise UnreadableFile(place, "it is missing") from error
    try:
        for start, target in runs:
            if os.preadv(descriptor, [target], start) != len(target):
                raise UnreadableFile(place, "it is cut off")
    finally:
        os.close(descriptor)


def _as_requests(runs: list[_Run]) -> list[list[_Run]]:
    requests: list[list[_Run]] = []
    end = 0
    for start, target in runs:
        if not requests or start - end > LARGEST_GAP or start - requests[-1][0][0] >= REQUEST_BYTES:
            requests.append([])
        requests[-1].append((start, target))
        end = start + len(target)
    return requests


def _request(location: str, place: int, runs: list[_Run]) -> None:
    first, end = runs[0][0], runs[-1][0] + len(runs[-1][1])
    try:
        content = memoryview(files.read_bytes(location, first, end))
    except FileNotFoundError as error:
        raise UnreadableFile(place, "it is missing") from error
    if len(content) != end - first:
        raise UnreadableFile(place, "it is cut off")
    for start, target in runs:
        target[:] = content[start - first : start - first + len(target)]
