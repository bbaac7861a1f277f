"""What each step has measured in a block. It is stored by the block's content, and measured only if it is missing."""

import functools
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import xxhash

from pretrain_ops.curation.base import Measures, Step, Transform
from pretrain_ops.curation.batch import Batch
from pretrain_ops.documents.blanks import is_blank
from pretrain_ops.documents.table import DocumentTable
from pretrain_ops.pipeline.curate import CURATE_VERSION
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.stored_blocks import read_block
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output

CHANGED, EMPTIED, OLD_BYTES, NEW_BYTES = "(changed)", "(emptied)", "(old bytes)", "(new bytes)"
"""The measures that every transform has beside its own."""
_NAMES = key_of(["names", CURATE_VERSION])
_CHECKSUM_BYTES = 8


class Chain:
    """A source's steps. A step's measures depend on its own settings, and on those of the transforms before it."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps, self.keys, self.text_key = steps, [], ""
        for step in steps:
            self.keys.append(key_of([self.text_key, step.key(without=step.verdict_settings), CURATE_VERSION]))
            if isinstance(step, Transform):
                self.text_key = self.keys[-1]


def measures_name(block: Block, key: str) -> str:
    return f"{block.stored}.{key[:16]}"


def cached_path(output: Output, name: str) -> str:
    return output.in_store("measures", name[:2], name)


class MeasuredBlock:
    def __init__(self, block: Block, chain: Chain, output: Output) -> None:
        self.block, self._chain, self._output = block, chain, output
        self._batches: list[Batch] = []
        self.used: set[str] = set()
        """The names of the stored files that it has read or written."""

    @functools.cached_property
    def table(self) -> DocumentTable:
        return DocumentTable(read_block(self._output.text_folder, str(self.block.stored)), self.block.first_line)

    def batch(self, index: int) -> Batch:
        """Return the documents as the step at this index sees them."""
        self._batches = self._batches or [Batch.of_table(self.table)]
        for step in self._chain.steps[len(self._batches) - 1 : index]:
            self._batches.append(step.rewrite(self._batches[-1]) if isinstance(step, Transform) else self._batches[-1])
        return self._batches[index]

    def measures(self, index: int) -> Measures:
        key = self._chain.keys[index]
        if (stored := self.find(key)) is not None:
            return _decode(stored)
        step, batch = self._chain.steps[index], self.batch(index)
        measures = dict(step.measure(batch))
        if isinstance(step, Transform):
            measures |= _changes(batch, self.batch(index + 1))
        return _decode(self.keep(key, _encode(measures)))

    def names(self) -> Measures:
        """Return the documents' ids, as `ids` and their `offsets`, and their `lines` from the block's first."""
        if (stored := self.find(_NAMES)) is None:
            ids, offsets = self.table.id_buffers()
            lines = self.table.lines() - self.block.first_line
            stored = self.keep(_NAMES, _encode({"ids": ids, "offsets": offsets, "lines": lines}))
        return _decode(stored)

    def find(self, key: str) -> bytes | None:
        """Return what is stored for this block under a key, or None if that is missing or damaged."""
        try:
            stored = files.read_bytes(self._path(key))
        except FileNotFoundError:
            return None
        content = stored[_CHECKSUM_BYTES:]
        return content if xxhash.xxh3_64_digest(content) == stored[:_CHECKSUM_BYTES] else None

    def keep(self, key: str, content: bytes) -> bytes:
        files.write_unsynced(self._path(key), xxhash.xxh3_64_digest(content) + content)
        return content

    def _path(self, key: str) -> str:
        self.used.add(name := measures_name(self.block, key))
        return cached_path(self._output, name)


def has_measure_or_text(name: str, location: str) -> bool:
    """Tell whether a stored file has the measure with this name, or one that is text, as a user's own step may."""
    try:
        measures = _decode(files.read_bytes(location)[_CHECKSUM_BYTES:])
    except msgspec.ValidationError:  # It describes curated blocks.
        return False
    except (msgspec.DecodeError, TypeError, ValueError):  # It is damaged, and may hold anything.
        return True
    return name in measures or any(values.dtype.kind in "SU" for values in measures.values())


def _changes(before: Batch, after: Batch) -> Measures:
    changed, emptied = np.zeros(len(before), bool), np.zeros(len(before), bool)
    if after is not before:
        changed[:] = list(map(bytes.__ne__, before.contents, after.contents))
        emptied[changed] = [is_blank(after.contents[row]) for row in np.flatnonzero(changed).tolist()]
    old, new = ((batch.ends - batch.starts).astype(np.uint32) for batch in (before, after))
    return {CHANGED: changed, EMPTIED: emptied, OLD_BYTES: old, NEW_BYTES: new}


def _encode(measures: Measures) -> bytes:
    arrays = {name: np.asarray(values) for name, values in measures.items()}
    if name := next((name for name, array in arrays.items() if array.dtype.hasobject), None):
        raise TypeError(f"the measure {name!r} holds Python objects, but only numbers and text can be stored")
    return msgspec.msgpack.encode({name: [each.dtype.str, each.shape, each.tobytes()] for name, each in arrays.items()})


def _decode(stored: bytes) -> Measures:
    arrays: dict[str, Any] = msgspec.msgpack.decode(stored, type=dict[str, tuple[str, list[int], bytearray]])
    return {name: np.frombuffer(data, kind).reshape(shape) for name, (kind, shape, data) in arrays.items()}
