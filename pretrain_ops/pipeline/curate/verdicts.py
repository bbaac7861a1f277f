"""Deciding from a block's measures which of its documents stay. No text is read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.curation.base import Deduplicator, Filter, Measures, Rule, Step, Transform
from pretrain_ops.documents.row_documents import NO_TEXT
from pretrain_ops.pipeline.curate.measures import EMPTIED, MeasuredBlock

Mask = NDArray[np.bool_]


class Judged(NamedTuple):
    rule: Rule
    reached: Mask
    """The documents that no earlier rule has dropped."""


class StepVerdict(NamedTuple):
    measures: Measures
    reached: Mask
    rules: list[Judged]


class Verdicts(NamedTuple):
    steps: list[StepVerdict]
    kept: Mask


def judge(block: MeasuredBlock, steps: Sequence[Step], duplicates: Mapping[int, Mask]) -> Verdicts:
    """Apply each step's rules in turn. `duplicates` has the documents that each deduplicator drops, by its index."""
    kept, verdicts = np.ones(block.block.documents, bool), []
    for index, step in enumerate(steps):
        if isinstance(step, Deduplicator):
            verdicts.append(verdict := StepVerdict({}, kept, []))
            rules = iter([Rule(step.reason, duplicates[index])])
        else:
            verdicts.append(verdict := StepVerdict(block.measures(index), kept, []))
            rules = _rules(step, verdict.measures)
        for rule in rules:
            if rule.fails.shape != kept.shape or rule.fails.dtype != bool:
                raise ValueError(f"{step.kind}'s rule {rule.reason!r} must give a boolean for each document")
            verdict.rules.append(Judged(rule, kept))
            kept = kept & ~rule.fails
    return Verdicts(verdicts, kept)


def _rules(step: Step, measures: Measures) -> Iterator[Rule]:
    if isinstance(step, Filter):
        yield from step.rules(measures)
    if isinstance(step, Transform) and measures[EMPTIED].any():
        yield Rule(NO_TEXT, measures[EMPTIED])
