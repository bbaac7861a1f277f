"""The few documents that the report shows from either side of each rule."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pretrain_ops.curation.base import Transform
from pretrain_ops.curation.batch import Batch
from pretrain_ops.pipeline.curate.accounts import EXAMPLES_PER_SIDE, Candidate
from pretrain_ops.pipeline.curate.pieces import Piece
from pretrain_ops.store.funnel import Example

SHOWN_CHARACTERS = 400

Placed = tuple[int, Candidate]
"""The position of a step in the funnel, and one of its candidates."""


def nearest(candidates: Sequence[Placed]) -> list[Placed]:
    """Keep those that are nearest to the threshold, on each side of each rule."""
    ordered = sorted(candidates, key=lambda each: (each[0], each[1][1:]))
    sides = groupby(ordered, lambda each: (each[0], each[1].reason, each[1].is_dropped))
    return [each for _, side in sides for each in list(side)[:EXAMPLES_PER_SIDE]]


def read_examples(chosen: Sequence[Placed], pieces: Sequence[Piece]) -> list[Example]:
    examples: dict[Placed, Example] = {}
    for number in sorted({candidate.piece for _, candidate in chosen}):
        examples.update(_in_piece(pieces[number], [each for each in chosen if each[1].piece == number]))
    return [examples[each] for each in chosen]


def _in_piece(piece: Piece, chosen: Sequence[Placed]) -> Iterator[tuple[Placed, Example]]:
    start = 0
    for block in piece.measured_blocks():
        for place, candidate in chosen:
            if 0 <= (row := candidate.row - start) < block.block.documents:
                batch = block.batch(0).only(row)
                text = _shown(batch, piece, candidate.step)[:SHOWN_CHARACTERS]
                facts = candidate.reason, candidate.is_dropped, candidate.value
                yield (place, candidate), Example(place, *facts, batch.ids[0], piece.source, text)
        start += block.block.documents


def _shown(batch: Batch, piece: Piece, index: int) -> str:
    """Return a document's text for the report. It is masked whole, since half an address is not recognised."""
    for at, step in enumerate(piece.steps):
        if isinstance(step, Transform) and (at < index or step.hides_text):
            batch = step.rewrite(batch)
    return batch.texts[0]
