"""Pairing sentences and masking them, with the original's draws in the original's order."""

import logging
import random

import numpy as np

from pretrain_ops.kernels import Flags, Int32s, Int32Table, Int64s, UInt32s, inline, kernel
from pretrain_ops.kernels.bits import leading_zeros
from pretrain_ops.kernels.lanes import LANES, count_from, store
from pretrain_ops.progress import format_size
from pretrain_ops.recipes.bert.documents import Documents
from pretrain_ops.recipes.bert.examples import (
    KEPT,
    Examples,
    begin_example,
    count_exceptions,
    largest_example,
    predict,
    put_exception,
)
from pretrain_ops.recipes.bert.settings import MARKERS, BertSettings
from pretrain_ops.recipes.mersenne import (
    from_python,
    outputs_left,
    peek,
    python_below,
    python_shuffle,
    python_shuffle_first,
    real,
    real_bits,
    skip,
)
from pretrain_ops.records.unaligned import prefetch
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, WordPieceVocabulary

logger = logging.getLogger(__name__)

BATCH_WORDS = 1 << 15
MUCH_MEMORY = 600_000_000  # With the tokens and the interpreter, about 1 GB.
# A cursor says where the sampling stands between two calls. Its goal is 0 until a visit to a document has begun.
_VISIT, _SENTENCE, _GOAL = range(3)
_TRIES_FOR_ANOTHER_DOCUMENT = 10
_HALF, _FOUR_FIFTHS = 1 << 52, int(0.8 * 2**53)  # These are what `real_bits` gives for 0.5 and 0.8.


def sample(documents: Documents, settings: BertSettings, vocabulary: WordPieceVocabulary, seed: int) -> Examples:
    state, order = from_python(random.Random(seed)), np.arange(len(documents.document_starts) - 1, dtype=np.int64)
    _shuffle(state, order)
    entry_ids = np.array(list(vocabulary.ids.values()), np.int32)
    continues = np.zeros(vocabulary.vocab_size if settings.do_whole_word_mask else 0, np.bool_)
    if settings.do_whole_word_mask:
        continues[entry_ids] = [entry.startswith(CONTINUATION) for entry in vocabulary.entries]
    has_repeats = len(entry_ids) < vocabulary.vocab_size  # If not, each entry's id is its number.
    quotas = np.array(settings.mask_quotas(), np.int32)
    scratch = np.zeros((3, 2 * len(quotas) + LANES), np.int32)
    rules = (*documents, order, settings.dupe_factor, settings.short_seq_prob, quotas, continues, entry_ids)

    # This is enough for most text at a length of 128 or more. Pages that are never touched cost nothing.
    words = min(settings.dupe_factor * len(documents.tokens) // 8, MUCH_MEMORY // 8)
    packed, starts, cursor = np.empty(words, np.int64), np.empty(words // 4, np.int64), np.zeros(3, np.int64)
    written = np.zeros(len(documents.tokens) // 64 + 1, np.int64)  # It has a bit for each token.
    visits, count, size, warned = settings.dupe_factor * len(order), 0, 0, False
    while cursor[_VISIT] < visits:
        _make_room(packed, size + BATCH_WORDS + largest_example(settings))
        _make_room(starts, count + BATCH_WORDS)
        count, size = _sample_batch(state, cursor, *rules, has_repeats, scratch, written, packed, starts, count, size)
        if not warned and (held := packed.itemsize * (size + count)) > MUCH_MEMORY:
            warned = True
            logger.warning(
                "With recipe.dupe_factor %d, a worker will hold about %s of one shard's examples until it has shuffled "
                "them. If memory is short, lower corpus.shard_mb, which lowers this in proportion.",
                settings.dupe_factor,
                format_size(held * visits // max(int(cursor[_VISIT]), 1)),
            )
    _shuffle(state, starts[:count])
    is_written = np.unpackbits(written.view(np.uint8), count=len(documents.tokens), bitorder="little").view(np.bool_)
    return Examples(packed[:size], starts[:count], is_written)


def _make_room(items: Int64s, size: int) -> None:
    """Grow an array that has no views. It grows in place, since a copy would double the memory."""
    if len(items) < size:
        items.resize(size + size // 8, refcheck=False)


@kernel
def _shuffle(state: UInt32s, items: Int64s) -> None:
    python_shuffle(state, items)


@inline
def _gather(sentence_starts: Int64s, first: int, end: int, goal: int) -> int:
    """Return the end of the fewest sentences from `first` on that hold `goal` tokens: one or more, up to `end`."""
    last = first + 1
    while last < end and sentence_starts[last] - sentence_starts[first] < goal:
        last += 1
    return last


@inline
def _next_pair(
    state: UInt32s,
    cursor: Int64s,
    sentence_starts: Int64s,
    document_starts: Int64s,
    order: Int64s,
    place: int,
    room: int,
) -> tuple[int, int, int, int, int]:
    """Return where A starts, its size, the same for B, and the label. Move the cursor past the sentences used."""
    first, goal = cursor[_SENTENCE], cursor[_GOAL]
    last = _gather(sentence_starts, first, document_starts[order[place] + 1], goal)
    middle, label = last, 1
    if last - first > 1:
        middle = first + 1 + python_below(state, last - first - 1)
        label = int(real_bits(state) < _HALF)
    a_start, a_size = sentence_starts[first], sentence_starts[middle] - sentence_starts[first]
    cursor[_SENTENCE] = middle if label else last
    if label:
        for _ in range(_TRIES_FOR_ANOTHER_DOCUMENT):
            other = python_below(state, len(order))
            if other != place:
                break
        start, end = document_starts[order[other]], document_starts[order[other] + 1]
        middle = start + python_below(state, end - start)
        last = _gather(sentence_starts, middle, end, goal - a_size)
    b_start, b_size = sentence_starts[middle], sentence_starts[last] - sentence_starts[middle]
    for _ in range(a_size + b_size - room):
        from_front, from_a = real_bits(state) < _HALF, a_size > b_size
        a_start, a_size = a_start + (from_front & from_a), a_size - from_a
        b_start, b_size = b_start + (from_front > from_a), b_size - 1 + from_a
    return a_start, a_size, b_start, b_size, label


@inline
def _set_bits(bits: Int64s, start: int, size: int) -> None:
    word, mask = start >> 6, -1 << (start & 63)
    while word < start + size >> 6:
        bits[np.uint64(word)] |= mask
        word, mask = word + 1, -1
    bits[np.uint64(word)] |= mask & ~(-1 << (start + size & 63))


@inline
def _find_words(
    tokens: Int32s, a_start: int, a_size: int, b_start: int, b_size: int, continues: Flags, firsts: Int32s
) -> int:
    """Store each word's first token, counting A and B together, and then their end. Return the number of words."""
    count, firsts[0] = 1, 0
    for at in range(1, a_size + b_size):
        firsts[count] = at
        count += not continues[tokens[a_start + at if at < a_size else b_start + at - a_size]]
    firsts[count] = a_size + b_size
    return count


@inline
def _choose_words(numbers: Int32s, words: int, firsts: Int32s, quota: int, chosen: Int32s) -> int:
    """Store the tokens of each word in turn that still fits in the quota, and return their number."""
    count = 0
    for index in range(words):
        start, end = firsts[numbers[index]], firsts[numbers[index] + 1]
        if count + end - start <= quota:
            for token in range(start, end):
                chosen[count], count = token, count + 1
            if count == quota:
                break
    return count


@inline
def _draw_shown(state: UInt32s, entries: int) -> tuple[int, int]:
    """Return 1 if a predicted position does not show [MASK], else 0, and then `KEPT` or the entry that it shows.

    The first part makes the same draws as the second, but with no branch that the processor would mispredict.
    """
    if outputs_left(state) >= 5:
        high = peek(state, 0) >> 5
        is_exception = (_FOUR_FIFTHS >> 26) - high >> 63 & 1
        is_random = is_exception & peek(state, 2) >> 31
        entry = peek(state, 4) >> leading_zeros(entries) - 32 & -is_random
        if high != _FOUR_FIFTHS >> 26 and entry < entries:
            skip(state, 2 + 2 * is_exception + is_random)
            return is_exception, entry | is_random - 1  # `KEPT` is all ones.
    if real_bits(state) < _FOUR_FIFTHS:
        return 0, KEPT
    return 1, KEPT if real_bits(state) < _HALF else python_below(state, entries)


@kernel
def _sample_batch(
    state: UInt32s,
    cursor: Int64s,
    tokens: Int32s,
    sentence_starts: Int64s,
    document_starts: Int64s,
    order: Int64s,
    dupe_factor: int,
    short_seq_prob: float,
    quotas: Int32s,
    continues: Flags,
    entry_ids: Int32s,
    has_repeats: bool,
    scratch: Int32Table,
    written: Int64s,
    out: Int64s,
    starts: Int64s,
    count: int,
    at: int,
) -> tuple[int, int]:
    """Add about `BATCH_WORDS` of examples to the `count` that end at `at`, and return those two numbers anew."""
    room = len(quotas) - 1 - MARKERS
    firsts, numbers, stop = scratch[0], scratch[1], at + BATCH_WORDS
    chosen = scratch[2] if len(continues) else numbers
    while at < stop and cursor[_VISIT] < dupe_factor * len(order):
        place = cursor[_VISIT] % len(order)
        if not cursor[_GOAL]:
            cursor[_SENTENCE] = document_starts[order[place]]
            cursor[_GOAL] = 2 + python_below(state, room - 1) if real(state) < short_seq_prob else room
        a_start, a_size, b_start, b_size, label = _next_pair(
            state, cursor, sentence_starts, document_starts, order, place, room
        )
        prefetch(written, b_start >> 6)
        starts[count] = example = at
        count, at = count + 1, begin_example(out, at, a_start, a_size, b_start, b_size, label)

        words, quota = a_size + b_size, quotas[a_size + b_size + MARKERS]
        if len(continues):
            words = _find_words(tokens, a_start, a_size, b_start, b_size, continues, firsts)
        for first in range(0, words, LANES):
            store(numbers, first, count_from(first))
        python_shuffle_first(state, numbers, words, words if len(continues) else quota)
        masked = _choose_words(numbers, words, firsts, quota, chosen) if len(continues) else min(quota, words)
        exceptions = at
        for index in range(masked):
            position = chosen[np.uint64(index)] + 1 + (chosen[np.uint64(index)] >= a_size)
            is_exception, shown = _draw_shown(state, len(entry_ids))
            if has_repeats and shown != KEPT:
                shown = entry_ids[shown]
            predict(out, example, position)
            put_exception(out, at, position, shown)
            at += is_exception
        count_exceptions(out, example, at - exceptions)
        _set_bits(written, a_start, a_size)
        _set_bits(written, b_start, b_size)
        if cursor[_SENTENCE] == document_starts[order[place] + 1]:
            cursor[_VISIT], cursor[_GOAL] = cursor[_VISIT] + 1, 0
    return count, at
