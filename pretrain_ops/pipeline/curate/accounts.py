"""Accounting for a piece's verdicts: the rows of the dropped table, the counts, and the documents to show."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray

from pretrain_ops.curation.base import Deduplicator, Filter, Measures
from pretrain_ops.pipeline.curate.measures import CHANGED, NEW_BYTES, OLD_BYTES, MeasuredBlock
from pretrain_ops.pipeline.curate.pieces import Piece, id_column
from pretrain_ops.pipeline.curate.verdicts import Judged, Verdicts
from pretrain_ops.store.columns import number_column, repeated_texts, text_column
from pretrain_ops.store.dropped import encode_part
from pretrain_ops.store.funnel import MOST_BINS, RuleCounts, StepCounts

EXAMPLES_PER_SIDE = 2


class Candidate(NamedTuple):
    """A document that the report may show. Those nearest to the threshold sort first."""

    step: int
    reason: str
    is_dropped: bool
    distance: float
    piece: int
    row: int
    value: float | None


class _Seen(NamedTuple):
    """The documents of a piece that reached one rule."""

    rows: NDArray[np.int64]
    fails: NDArray[np.bool_]
    values: NDArray[np.float64]


class Accounts:
    """Collects the verdicts of a piece's blocks, in order. Blocks may be tiny, so most work waits for `finish`."""

    def __init__(self, piece: Piece) -> None:
        self._piece, self._start = piece, 0
        self._names: list[Measures] = []
        self._steps = [StepCounts(stage=step.kind) for step in piece.steps]
        self._judged: dict[tuple[int, str], list[tuple[int, Judged]]] = {}
        self._is_hidden = np.zeros(piece.documents, bool)

    def add(self, block: MeasuredBlock, verdicts: Verdicts) -> None:
        self._names.append(block.names())
        hidden = self._is_hidden[self._start : self._start + len(verdicts.kept)]
        for index, (step, verdict) in enumerate(zip(self._piece.steps, verdicts.steps, strict=True)):
            counts = self._steps[index]
            counts.reached[self._piece.source] += int(np.count_nonzero(verdict.reached))
            if verdict.measures:
                counts.counts.update(
                    {name: int(n) for name, n in step.counts(verdict.measures, verdict.reached).items()}
                )
            if CHANGED in verdict.measures:
                left = verdicts.steps[index + 1].reached if index + 1 < len(verdicts.steps) else verdicts.kept
                counts.changed += int(np.count_nonzero(verdict.measures[CHANGED] & left))
                counts.old_bytes += int(verdict.measures[OLD_BYTES][left].sum())
                counts.new_bytes += int(verdict.measures[NEW_BYTES][left].sum())
            for judged in verdict.rules:
                self._judged.setdefault((index, judged.rule.reason), []).append((self._start, judged))
                # A duplicate may be the copy of a document that was taken down.
                if isinstance(step, Deduplicator) or (isinstance(step, Filter) and step.is_takedown):
                    hidden |= judged.rule.fails
        self._start += len(verdicts.kept)

    def finish(self, file_names: Mapping[str, str]) -> tuple[list[StepCounts], list[Candidate], bytes | None]:
        """Return the counts of each step, the candidates, and the encoded rows of the dropped documents, if any."""
        rule_of, values = np.full(self._start, -1), np.full(self._start, np.nan)
        candidates: list[Candidate] = []
        for number, ((index, reason), parts) in enumerate(self._judged.items()):
            seen, threshold = _joined(parts), parts[0][1].rule.threshold
            rule_of[seen.rows[seen.fails]], values[seen.rows[seen.fails]] = number, seen.values[seen.fails]
            rule = self._steps[index].rules[reason] = _rule_counts(seen, threshold)
            self._steps[index].dropped[self._piece.source] += rule.dropped
            candidates += self._candidates(index, reason, seen, threshold)
        rows = np.flatnonzero(rule_of >= 0)
        return (
            self._steps,
            candidates,
            self._encode(rows, rule_of[rows], values[rows], file_names) if len(rows) else None,
        )

    def _candidates(self, index: int, reason: str, seen: _Seen, threshold: float | None) -> Iterator[Candidate]:
        may_show = ~self._is_hidden[seen.rows]
        distances = (
            np.nan_to_num(np.abs(seen.values - threshold), nan=1e300) if threshold is not None else 0.0 * may_show
        )
        for is_dropped in (False, True) if threshold is not None else (True,):
            side = np.flatnonzero(may_show & (seen.fails == is_dropped))
            for _ in range(min(EXAMPLES_PER_SIDE, len(side))):
                at = side[distances[side].argmin()]
                value = float(seen.values[at]) if np.isfinite(seen.values[at]) else None
                yield Candidate(
                    index, reason, is_dropped, float(distances[at]), self._piece.number, int(seen.rows[at]), value
                )
                side = side[side != at]

    def _encode(
        self, rows: NDArray[Any], rules: NDArray[Any], values: NDArray[Any], file_names: Mapping[str, str]
    ) -> bytes:
        blocks = self._piece.blocks
        lines = np.concatenate(
            [own["lines"] + block.first_line for own, block in zip(self._names, blocks, strict=True)]
        )
        block_of = np.searchsorted(np.cumsum([block.documents for block in blocks]), rows, side="right")
        originals, original_of = [text_column([None])], np.zeros(self._start, np.int64)
        for found, ids in self._piece.found_duplicates().values():
            original_of[found] = sum(map(len, originals)) + np.arange(len(found))
            originals.append(ids.cast(pyarrow.large_string()))
        columns = {
            "id": id_column(self._names).take(number_column(rows)),
            "stage": repeated_texts([self._steps[index].stage for index, _ in self._judged], rules),
            "reason": repeated_texts([reason for _, reason in self._judged], rules),
            "file": repeated_texts([file_names[block.path] for block in blocks], block_of),
            "line": number_column(lines[rows]),
            "value": number_column(np.nan_to_num(values, posinf=np.inf, neginf=-np.inf), ~np.isnan(values)),
            "duplicate_of": pyarrow.concat_arrays(originals).take(number_column(original_of[rows])),
        }
        return encode_part(columns)


def _joined(parts: list[tuple[int, Judged]]) -> _Seen:
    reached = np.concatenate([judged.reached for _, judged in parts])
    rows = np.concatenate([np.arange(start, start + len(judged.reached)) for start, judged in parts])
    rules = [judged.rule for _, judged in parts]
    values = [np.full(len(rule.fails), np.nan) if rule.values is None else rule.values for rule in rules]
    fails = np.concatenate([rule.fails for rule in rules])
    return _Seen(rows[reached], fails[reached], np.concatenate(values, dtype=np.float64)[reached])


def _rule_counts(seen: _Seen, threshold: float | None) -> RuleCounts:
    counts = RuleCounts(dropped=int(np.count_nonzero(seen.fails)), threshold=threshold)
    if threshold is not None:
        is_number = ~np.isnan(seen.values)
        bins = np.floor((seen.values[is_number] - threshold) / counts.bin_width).clip(-MOST_BINS, MOST_BINS)
        bins, fails = bins.astype(np.int64) + MOST_BINS, seen.fails[is_number]
        counts.kept_bins, counts.dropped_bins = _histogram(bins[~fails]), _histogram(bins[fails])
    return counts


def _histogram(bins: NDArray[np.int64]) -> Counter[int]:
    return Counter({at - MOST_BINS: count for at, count in enumerate(np.bincount(bins).tolist()) if count})
