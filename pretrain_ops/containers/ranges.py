"""Read many small byte ranges of many files into one array, with few requests."""

import itertools
import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers.errors import UnreadableFile
from pretrain_ops.records.schema import Indices
from pretrain_ops.storage import files, store_for

LARGEST_GAP = 1 << 16
"""On an object store, ranges with no more than this between them share a request."""
REQUEST_BYTES = 1 << 21
"""A request covers about this much at most, so that those in flight take little memory."""

_Run = tuple[int, int, int]
"""Ranges that follow each other without a gap: where they start in their file, and their two ends in the result."""


def read_ranges(
    locate: Callable[[int], str], places: Indices, starts: Indices, ends: Indices, content: NDArray[np.uint8]
) -> None:
    """Fill `content` with the bytes of each range, one after another. `places` says which file each range is in.

    The ranges must be sorted by place and then by start, and must not overlap.
    """
    targets = np.concatenate([[0], np.cumsum(ends - starts)])
    view = content.data
    is_new_file = np.diff(places, prepend=-1) != 0
    is_new_request = np.diff(starts // REQUEST_BYTES, prepend=-1) != 0
    cuts = np.flatnonzero(is_new_file | is_new_request | (starts != np.roll(ends, 1)))
    edges = targets[np.append(cuts, len(starts))].tolist()
    runs = list(zip(starts[cuts].tolist(), edges[:-1], edges[1:], strict=True))
    first_runs = [*np.flatnonzero(is_new_file[cuts]).tolist(), len(runs)]
    requests: list[tuple[str, int, list[_Run]]] = []
    for place, (first, last) in zip(places[is_new_file].tolist(), itertools.pairwise(first_runs), strict=True):
        location = locate(place)
        if path := store_for(location).local_path(location):
            _read_in_place(path, place, runs[first:last], view)
        else:
            requests += ((location, place, request) for request in _as_requests(runs[first:last]))
    if requests:
        files.concurrently(lambda request: _request(*request, view), requests, requests[0][0])


def require(places: Indices, is_sound: NDArray[np.bool_]) -> None:
    if not is_sound.all():
        raise UnreadableFile(int(places[is_sound.argmin()]), "its records are not where its index says")


def require_places(places: Indices, starts: Indices, ends: Indices, sizes: Indices, least: int = 0) -> None:
    """Refuse what a damaged index gives: ranges that overlap, leave their file, or have fewer than `least` bytes."""
    follows = (np.diff(places, prepend=-1) != 0) | (starts >= np.roll(ends, 1))
    require(places, follows & (starts >= 0) & (starts <= ends - least) & (ends >= 0) & (ends <= sizes))


def _read_in_place(path: str, place: int, runs: list[_Run], content: memoryview) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError as error:
        raise UnreadableFile(place, "it is missing") from error
    try:
        for start, first, last in runs:
            if os.preadv(descriptor, (content[first:last],), start) != last - first:
                raise UnreadableFile(place, "it is cut off")
    finally:
        os.close(descriptor)


def _as_requests(runs: list[_Run]) -> list[list[_Run]]:
    requests: list[list[_Run]] = []
    end = 0
    for start, first, last in runs:
        if not requests or start - end > LARGEST_GAP or start - requests[-1][0][0] >= REQUEST_BYTES:
            requests.append([])
        requests[-1].append((start, first, last))
        end = start + last - first
    return requests


def _request(location: str, place: int, runs: list[_Run], content: memoryview) -> None:
    base, end = runs[0][0], max(start + last - first for start, first, last in runs)
    try:
        fetched = memoryview(files.read_bytes(location, base, end))
    except FileNotFoundError as error:
        raise UnreadableFile(place, "it is missing") from error
    if len(fetched) != end - base:
        raise UnreadableFile(place, "it is cut off")
    for start, first, last in runs:
        content[first:last] = fetched[start - base :][: last - first]
