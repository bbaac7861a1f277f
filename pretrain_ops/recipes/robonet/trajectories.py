"""An HDF5 file to its record."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.recipes.media import Unusable
from pretrain_ops.recipes.robonet.checks import COLUMNS
from pretrain_ops.recipes.robonet.video import png_frames
from pretrain_ops.records.schema import RaggedRecord
from pretrain_ops.sharding.items import name_of
from pretrain_ops.store.tally import Tally

VIDEO, STATES, ACTIONS = "env/cam0_video/frames", "env/state", "policy/actions"
LARGEST_DATASET = 1 << 28  # A damaged file may claim any shape.

_HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)


def records_of(trajectories: Sequence[Piece], resolution: int, tally: Tally) -> Iterator[RaggedRecord]:
    for piece in trajectories:
        tally.inputs += 1
        name = name_of(piece.path)
        try:
            video, states, actions = _datasets(piece.content)
            yield {
                "states": _padded(states, STATES),
                "actions": _padded(actions, ACTIONS),
                "video": png_frames(video.tobytes(), resolution),
                "filename": [name.encode()],
            }
        except Unusable as fault:
            tally.drop(str(fault), name)


def _datasets(content: bytes) -> list[NDArray[Any]]:
    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            return [_dataset(file, name) for name in (VIDEO, STATES, ACTIONS)]
    except _HDF5_ERRORS as error:
        raise Unusable("a corrupt HDF5 file") from error


def _dataset(file: h5py.File, name: str) -> NDArray[Any]:
    dataset = file.get(name)
    # Data that lies in another file would be no part of the shard's key.
    if not isinstance(dataset, h5py.Dataset) or dataset.external or dataset.is_virtual:
        raise Unusable(f"an HDF5 file without {name}")
    if dataset.nbytes > LARGEST_DATASET:
        raise Unusable(f"{name} of over {LARGEST_DATASET >> 20} MiB")
    return np.asarray(dataset[()])


def _padded(table: NDArray[Any], name: str) -> NDArray[np.float32]:
    if table.ndim != 2 or table.shape[1] > COLUMNS or table.dtype.kind not in "biuf":
        raise Unusable(f"{name} that is not a table of numbers with up to {COLUMNS} columns")
    return np.pad(table.astype(np.float32), ((0, 0), (0, COLUMNS - table.shape[1]))).ravel()
