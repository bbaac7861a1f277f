"""One pass over a shard's tokens: rows, segment pairs and masks, with the original's draws in the original's order.

With seq_len 12, a row x0 x1 ... at offset 0 might give, for a B that starts at x40:

    input   x0 x1 x2 x3 x4 x5 | x6 x7 <sep> x40 <sep> <cls>
    target  x1 x2 x3 x4 x5 x6 | x7 x8 x40   x41 <cls> <cls>
    seg_id  0  0  0  0  0  0  | 0  0  0     1   1     2
"""

import random
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Buffer, Flags, Int32s, Int32Table, Int64s, Int64Table, UInt32s, helper, inline, kernel
from pretrain_ops.kernels.lanes import LANES, backwards, count_from, load, store
from pretrain_ops.recipes.mersenne import from_numpy, from_python, python_below, real
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.recipes.xlnet.masking import mask_half, plan_spans, plans_for, word_starts_of
from pretrain_ops.recipes.xlnet.settings import CLS, MARKERS, SEP, XLNetSettings
from pretrain_ops.recipes.xlnet.stream import Stream
from pretrain_ops.records.schema import Rows
from pretrain_ops.records.unaligned import prefetch

TABLE_VALUES = 1 << 19  # A smaller table would stay closer to the processor, but cost more calls from Python.

_SIGNPOST_TOKENS = 128
_CACHE_LINE = 16  # In tokens.
_BEYOND = 1 << 62  # The last boundary, which ends every search.


class Layout(NamedTuple):
    """A shard's strips, end to end. For backward rows, the places after them stand for the same tokens in reverse."""

    files: list[slice]
    tokens: Int32s
    word_starts: Buffer
    boundaries: Int64s
    """Where the sentences start."""
    signposts: Int64s
    """The number of boundaries before every `_SIGNPOST_TOKENS`th token."""
    remainder: Int32s
    """The tokens that are in no strip."""


def sample_pass(
    stream: Stream, settings: XLNetSettings, starts_word: Flags, seed: int, origins: Origins, layouts: list[Layout]
) -> Generator[Rows, None, Int32s]:
    """Yield whole batches, and return the tokens that no record's input holds.

    The columns are input, is_masked, target, seg_id and label. `layouts` keeps the last two layouts for later passes
    that draw the same order of files. A shard of large files has only one or two orders.
    """
    width = len(stream.tokens) // settings.strips
    if width < settings.seq_len:
        return stream.tokens
    numpy_random = np.random.RandomState(seed)
    spans = [stream.files[index] for index in numpy_random.permutation(len(stream.files))]
    generators = from_python(random.Random(seed)), from_numpy(numpy_random)

    used = width * settings.strips
    if not (layout := next((each for each in layouts if each.files == spans), None)):
        del layouts[:-1]
        layouts.append(layout := _laid_out(stream, starts_word, spans, used, settings.bi_data))
    _, tokens, word_starts, boundaries, signposts, remainder = layout
    rows = settings.rows()
    row_starts = np.array([2 * used - (strip + 1) * width if back else strip * width for strip, back in rows], np.int64)

    columns = 4 * settings.seq_len + 1
    batches = max(1, TABLE_VALUES // (columns * len(rows)))
    table = np.empty((batches * len(rows), columns), np.int32)
    marks = np.empty(settings.half + LANES, np.int32)
    masking = word_starts, settings.predictions, plans_for(settings.mask_alpha, settings.mask_beta), marks
    held, records = np.empty((width // settings.half * len(rows) + len(table), 4), np.int64), 0
    for offset in range(0, width, batches * settings.half):
        given = tokens, boundaries, signposts, row_starts, width, offset, *masking, *generators
        count = _fill_batches(*given, table, held[records:])
        records += count
        if count:
            yield Rows(table[:count])
        if count < len(table):
            break
    # A span past the end of the strips stands for its mirror image.
    written = held[:records].reshape(-1, 2)
    written = np.where(written[:, :1] < used, written, 2 * used - written[:, ::-1])
    origins.place_documents(_moved(stream.documents, spans))
    origins.add_records(written, spans_per_record=2)
    return np.concatenate([*_outside(tokens, written), remainder])


def _moved(documents: Int64Table, files: list[slice]) -> Int64Table:
    """Return where the documents lie once the files are in this order."""
    starts, sizes = np.array([(file.start, file.stop - file.start) for file in files]).T
    shifts, as_read = np.cumsum(sizes) - sizes - starts, np.argsort(starts)
    moved: Int64Table = documents + shifts[as_read[np.searchsorted(starts[as_read], documents[:, :1], "right") - 1]]
    return moved


def _outside(tokens: Int32s, spans: Int64Table) -> list[Int32s]:
    """Return the runs of tokens that no span covers."""
    starts, ends = np.append(np.sort(spans[:, 0]), len(tokens)), np.append(0, np.sort(spans[:, 1]))
    return [tokens[ends[index] : starts[index]] for index in np.flatnonzero(ends < starts)]


def _laid_out(stream: Stream, starts_word: Flags, spans: list[slice], used: int, and_back: bool) -> Layout:
    """Join these files, and keep their first `used` tokens."""
    parts, size = [], 0
    for span in spans:
        first, end = np.searchsorted(stream.sentence_starts, (span.start, span.stop))
        parts.append(stream.sentence_starts[first:end] + (size - span.start))
        size += span.stop - span.start
    tokens = stream.tokens if spans == stream.files else np.concatenate([stream.tokens[span] for span in spans])
    boundaries = np.concatenate(parts)
    boundaries = boundaries[: np.searchsorted(boundaries, used)]
    if and_back:
        boundaries = np.concatenate([boundaries, 2 * used - boundaries[::-1]])
    signposts = np.searchsorted(boundaries, np.arange(0, used * (1 + and_back), _SIGNPOST_TOKENS))
    word_starts = word_starts_of(tokens, starts_word)
    return Layout(spans, tokens[:used], word_starts, np.append(boundaries, _BEYOND), signposts, tokens[used:])


@inline
def _prefetch(tokens: Int32s, mirror: int, start: int, end: int) -> None:
    first = mirror - end if mirror else start
    for at in range(first, first + end - start + _CACHE_LINE, _CACHE_LINE):
        prefetch(tokens, at)


@inline
def _first_at_or_after(boundaries: Int64s, index: int, place: int) -> int:
    """Return the index of the first boundary at or after a place, searching from `index` on."""
    while boundaries[np.uint64(index)] < place:
        index += 1
    return index


@inline
def _draw_pair(
    boundaries: Int64s, signposts: Int64s, row: int, row_end: int, a_start: int, room: int, python: UInt32s
) -> tuple[int, int, int, int]:
    """Return the end of A, the start and end of B, and the label. A random B is not yet widened to whole sentences."""
    first_cut = _first_at_or_after(boundaries, signposts[a_start // _SIGNPOST_TOKENS], a_start + 1)
    beyond = _first_at_or_after(boundaries, first_cut, a_start + room)
    a_end = b_end = min(boundaries[beyond], row_end)
    if beyond > first_cut:
        is_next = real(python) >= 0.5
        a_end = boundaries[first_cut + python_below(python, beyond - first_cut)]
        if is_next:
            return a_end, a_end, b_end, 1
    least = max(1, room - (a_end - a_start))
    drawn = row + python_below(python, row_end - row - least)
    return a_end, drawn, drawn + least, 0


@inline
def _choose_pairs(
    boundaries: Int64s,
    signposts: Int64s,
    row_starts: Int64s,
    width: int,
    offset: int,
    python: UInt32s,
    table: Int32Table,
    held: Int64Table,
) -> int:
    """Fill `held` and the table's labels, and return the number of records in whole batches.

    Each of the three loops fetches from memory what the next needs for a random B.
    """
    half, labels, count = table.shape[1] // 8, table.shape[1] - 1, len(table)
    room = half - MARKERS  # A and B have so many tokens together.
    for number in range(count):
        row = row_starts[number % len(row_starts)]
        start = row + offset + number // len(row_starts) * half
        if start + 2 * half > row + width:
            count = number
            break
        a_end, b_start, b_end, label = _draw_pair(boundaries, signposts, row, row + width, start + half, room, python)
        held[number, 0], held[number, 1], held[number, 2], held[number, 3] = start, a_end, b_start, b_end
        table[number, labels] = label
        prefetch(signposts, b_start // _SIGNPOST_TOKENS)
    for number in range(count):
        prefetch(boundaries, signposts[held[number, 2] // _SIGNPOST_TOKENS])
    for number in range(count):
        row = row_starts[number % len(row_starts)]
        a_start, a_end, b_start, b_end = held[number, 0] + half, held[number, 1], held[number, 2], held[number, 3]
        if not table[number, labels]:
            beyond = _first_at_or_after(boundaries, signposts[b_start // _SIGNPOST_TOKENS], b_start + 1)
            b_start = max(row, boundaries[beyond - 1])
            b_end = min(boundaries[_first_at_or_after(boundaries, beyond, b_end)], row + width - 1)
        # This is the same as dropping the last token of the longer side, B on a tie, until they fit.
        a_size = min(a_end - a_start, max(room - (b_end - b_start), (room + 1) // 2))
        a_end, b_end = a_start + a_size, b_start + room - a_size
        if max(a_end, b_end) >= row + width:
            return number - number % len(row_starts)
        held[number, 1], held[number, 2], held[number, 3] = a_end, b_start, b_end
    return count


@helper
def _copy(source: Int32s, mirror: int, start: int, size: int, record: Int32s, at: int) -> None:
    """Copy the items from `start` on. With a `mirror`, place `i` stands for item `mirror - 1 - i`."""
    last = size - LANES  # The last step overlaps the one before.
    if last < 0:
        for index in range(size):
            record[np.uint64(at + index)] = source[np.uint64(mirror - 1 - start - index if mirror else start + index)]
    elif mirror:
        for index in range(0, size, LANES):
            store(record, at + min(index, last), backwards(load(source, mirror - LANES - start - min(index, last))))
    else:
        for index in range(0, size, LANES):
            store(record, at + min(index, last), load(source, start + min(index, last)))


@kernel
def _fill_batches(
    tokens: Int32s,
    boundaries: Int64s,
    signposts: Int64s,
    row_starts: Int64s,
    width: int,
    offset: int,
    word_starts: Buffer,
    num_predict: int,
    plans: Int32s,
    marks: Int32s,
    python: UInt32s,
    numpy: UInt32s,
    table: Int32Table,
    held: Int64Table,
) -> int:
    """Return the number of records in whole batches. Fewer than the table holds means that the pass is over.

    `held` gets the starts and ends of each record's two spans of `tokens`.
    """
    seq_len = table.shape[1] // 4
    half = seq_len // 2
    count = _choose_pairs(boundaries, signposts, row_starts, width, offset, python, table, held)
    plan_spans(numpy, plans)
    for number in range(count):
        start, a_end, b_start, b_end = held[number, 0], held[number, 1], held[number, 2], held[number, 3]
        a_size, b_size = a_end - start - half, b_end - b_start
        # B arrives from memory while the first half is masked, and the next record's tokens after that.
        is_backward = start >= len(tokens)
        mirror, record, sep = 2 * len(tokens) * is_backward, table[number], a_end - start
        _prefetch(tokens, mirror, b_start, b_end)
        prefetch(word_starts, (mirror - b_end if is_backward else b_start) >> 3)
        _copy(tokens, mirror, start, sep, record, 0)
        _copy(tokens, mirror, start + 1, sep, record, 2 * seq_len)
        for at in range(0, seq_len, LANES):
            place = min(at, seq_len - LANES)
            store(record, 3 * seq_len + place, (count_from(place) > sep) & 1)
        goal = num_predict - num_predict // 2
        runs = 0, half, half, mirror - start - half if is_backward else start, 0
        mask_half(runs, goal, word_starts, numpy, plans, marks)
        _copy(marks, half * is_backward, 0, half, record, seq_len)

        _prefetch(tokens, mirror, start + seq_len, start + seq_len + half)
        _copy(tokens, mirror, b_start, b_size, record, sep + 1)
        _copy(tokens, mirror, b_start, b_size + 1, record, 2 * seq_len + sep)
        record[sep], record[seq_len - 2], record[seq_len - 1] = SEP, SEP, CLS
        record[3 * seq_len - 2], record[3 * seq_len - 1] = CLS, CLS
        record[4 * seq_len - 1] = 2
        if is_backward:  # In the text's order, this half is <cls> <sep> B <sep> A.
            runs = 2, b_size + 2, half, mirror - b_end - 2, mirror - a_end - b_size - 3
        else:
            runs = 0, a_size, half - 2, start + half, b_start - a_size - 1
        mask_half(runs, num_predict - goal, word_starts, numpy, plans, marks)
        _copy(marks, half * is_backward, 0, half, record, seq_len + half)
    return count
