"""A run of one source's blocks with that source's steps, which is what a job of curation works on."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pydantic import Field

from pretrain_ops.curation import Entry
from pretrain_ops.curation.base import Measures
from pretrain_ops.pipeline.curate.duplicates import Duplicates
from pretrain_ops.pipeline.curate.measures import Chain, MeasuredBlock
from pretrain_ops.pipeline.curate.verdicts import Verdicts, judge
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.store.columns import text_column_of_buffers
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored


class Piece(Stored):
    number: int
    """Its place in the corpus's order."""
    source: str
    blocks: list[Block]
    steps: list[Entry]
    duplicates: dict[int, Duplicates] = Field(default_factory=dict)
    """What each deduplicator finds, by the step's index."""
    output: Output

    def __str__(self) -> str:
        first, last = self.blocks[0], self.blocks[-1]
        return f"{first.path} from line {first.first_line:,}" + f" to {last.path}" * (last.path != first.path)

    @property
    def size(self) -> int:
        return sum(block.end - block.start for block in self.blocks)

    @property
    def documents(self) -> int:
        return sum(block.documents for block in self.blocks)

    def up_to(self, index: int) -> Self:
        """Return the piece with no step after this one."""
        earlier = {at: each for at, each in self.duplicates.items() if at < index}
        return self.model_copy(update={"steps": self.steps[: index + 1], "duplicates": earlier})

    def measured_blocks(self) -> Iterator[MeasuredBlock]:
        """Yield the blocks one at a time, since each keeps its text in memory once it has read it."""
        chain = Chain(self.steps)
        return (MeasuredBlock(block, chain, self.output) for block in self.blocks)

    def found_duplicates(self) -> dict[int, tuple[NDArray[np.int64], pyarrow.Array]]:
        return {index: each.of_piece(self.number) for index, each in self.duplicates.items()}

    def judged_blocks(self, step_count: int) -> Iterator[tuple[MeasuredBlock, Verdicts]]:
        """Yield each block with the verdicts of the first so many steps."""
        masks, start = {index: np.zeros(self.documents, bool) for index in self.duplicates}, 0
        for index, (rows, _) in self.found_duplicates().items():
            masks[index][rows] = True
        for block in self.measured_blocks():
            end = start + block.block.documents
            yield block, judge(block, self.steps[:step_count], {at: mask[start:end] for at, mask in masks.items()})
            start = end

    def reaching(self) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Return the rows that reach the last step, which is a deduplicator, and their signatures."""
        last, masks, signatures = len(self.steps) - 1, [], []
        for block, verdicts in self.judged_blocks(last):
            masks.append(verdicts.kept)
            signatures.append(block.measures(last)["signatures"][verdicts.kept])
        return np.flatnonzero(np.concatenate(masks)), np.concatenate(signatures)

    def ids(self) -> pyarrow.Array:
        return id_column([block.names() for block in self.measured_blocks()])


def id_column(names: Sequence[Measures]) -> pyarrow.Array:
    """Return the ids of several blocks as one column, given each block's `names`."""
    return pyarrow.concat_arrays([text_column_of_buffers(each["offsets"], each["ids"]) for each in names])
