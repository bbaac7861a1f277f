"""Pairing sentences and masking them, with the original's draws in the original's order."""

import logging
import random

import numpy as np

from pretrain_ops.kernels import Buffer, Flags, Int32s, Int32Table, Int64s, UInt32s, helper, inline, kernel
from pretrain_ops.progress import format_size
from pretrain_ops.recipes.bert.documents import Documents
from pretrain_ops.recipes.bert.examples import KEPT, MASKED, Examples, Masks, largest_example, pack, set_fate
from pretrain_ops.recipes.bert.settings import MARKERS, BertSettings
from pretrain_ops.recipes.mersenne import from_python, python_below, python_shuffle, python_shuffle_first, real
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, WordPieceVocabulary

logger = logging.getLogger(__name__)

BATCH_BYTES = 1 << 16
MUCH_MEMORY = 600_000_000  # With the tokens and the interpreter, about 1 GB.
_VISIT, _SENTENCE, _GOAL = range(3)  # Where the sampling stands between two calls. A goal of 0: the visit is to begin.
_TRIES_FOR_ANOTHER_DOCUMENT = 10


def sample(documents: Documents, settings: BertSettings, vocabulary: WordPieceVocabulary, seed: int) -> Examples:
    state, order = from_python(random.Random(seed)), np.arange(len(documents.document_starts) - 1, dtype=np.int64)
    _shuffle(state, order)
    entry_ids = np.array(list(vocabulary.ids.values()), np.int32)
    continues = np.zeros(vocabulary.vocab_size if settings.do_whole_word_mask else 0, np.bool_)
    if settings.do_whole_word_mask:
        continues[entry_ids] = [entry.startswith(CONTINUATION) for entry in vocabulary.entries]
    quotas = np.array(settings.mask_quotas(), np.int32)
    batch = np.empty(BATCH_BYTES + largest_example(settings.predictions), np.uint8)
    batch_starts, scratch = np.empty(BATCH_BYTES, np.int64), np.zeros((4, len(quotas)), np.int32)
    rules = (*documents, order, settings.dupe_factor, settings.short_seq_prob, quotas, continues, entry_ids)

    packed, starts, cursor = bytearray(), bytearray(), np.zeros(3, np.int64)
    is_written = np.zeros(len(documents.tokens), np.bool_)
    visits, warned = settings.dupe_factor * len(order), False
    while cursor[_VISIT] < visits:
        count, size = _sample_batch(state, cursor, *rules, scratch, is_written, batch, batch_starts)
        starts += (batch_starts[:count] + len(packed)).data
        packed += batch[:size].data
        if not warned and (held := len(packed) + len(starts)) > MUCH_MEMORY:
            warned = True
            logger.warning(
                "With recipe.dupe_factor %d, a worker will hold about %s of one shard's examples until it has shuffled "
                "them. If memory is short, lower corpus.shard_mb: it falls in proportion.",
                settings.dupe_factor,
                format_size(held * visits // max(int(cursor[_VISIT]), 1)),
            )
    examples = Examples(np.frombuffer(packed, np.uint8), np.frombuffer(starts, np.int64), is_written)
    _shuffle(state, examples.starts)
    return examples


@kernel
def _shuffle(state: UInt32s, items: Int64s) -> None:
    python_shuffle(state, items)


@inline
def _gather(sentence_starts: Int64s, first: int, end: int, goal: int) -> int:
    """The end of the fewest sentences from `first` on, one at least, that hold `goal` tokens; at most `end`."""
    last = first + 1
    while last < end and sentence_starts[last] - sentence_starts[first] < goal:
        last += 1
    return last


@helper
def _next_pair(
    state: UInt32s, cursor: Int64s, sentence_starts: Int64s, document_starts: Int64s, order: Int64s, room: int
) -> tuple[int, int, int, int, int]:
    """Return where A starts, its size, the same for B, and the label. Move the cursor past the sentences used."""
    place, first, goal = cursor[_VISIT] % len(order), cursor[_SENTENCE], cursor[_GOAL]
    last = _gather(sentence_starts, first, document_starts[order[place] + 1], goal)
    middle, label = last, 1
    if last - first > 1:
        middle = first + 1 + python_below(state, last - first - 1)
        label = int(real(state) < 0.5)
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
    while a_size + b_size > room:
        from_front = real(state) < 0.5
        if a_size > b_size:
            a_start, a_size = a_start + from_front, a_size - 1
        else:
            b_start, b_size = b_start + from_front, b_size - 1
    return a_start, a_size, b_start, b_size, label


@inline
def _set_all(flags: Flags) -> None:
    for at in range(len(flags)):
        flags[at] = True


@inline
def _find_words(a: Int32s, b: Int32s, continues: Flags, firsts: Int32s) -> int:
    """Store each word's first token, counting A and B together, and then their end. Return the number of words."""
    size = len(a) + len(b)
    count, firsts[0] = 1, 0
    for at in range(1, size):
        firsts[count] = at
        count += not continues[a[at] if at < len(a) else b[at - len(a)]]
    firsts[count] = size
    return count


@inline
def _shuffle_numbers(state: UInt32s, numbers: Int32s, wanted: int) -> None:
    for at in range(len(numbers)):
        numbers[at] = at
    python_shuffle_first(state, numbers, wanted)


@inline
def _mask_token(state: UInt32s, token: int, a_size: int, entry_ids: Int32s, masks: Masks) -> None:
    fate = MASKED
    if real(state) >= 0.8:
        fate = KEPT if real(state) < 0.5 else entry_ids[python_below(state, len(entry_ids))]
    set_fate(masks, token + 1 + (token >= a_size), fate)


@helper
def _mask_tokens(state: UInt32s, a_size: int, numbers: Int32s, quota: int, entry_ids: Int32s, masks: Masks) -> None:
    _shuffle_numbers(state, numbers, quota)
    for token in numbers[:quota]:
        _mask_token(state, token, a_size, entry_ids, masks)


@helper
def _mask_words(
    state: UInt32s, a_size: int, firsts: Int32s, numbers: Int32s, quota: int, entry_ids: Int32s, masks: Masks
) -> None:
    _shuffle_numbers(state, numbers, len(numbers))
    for word in numbers:
        if not quota:
            break
        if firsts[word + 1] - firsts[word] <= quota:
            for token in range(firsts[word], firsts[word + 1]):
                _mask_token(state, token, a_size, entry_ids, masks)
                quota -= 1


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
    scratch: Int32Table,
    is_written: Flags,
    out: Buffer,
    starts: Int64s,
) -> tuple[int, int]:
    """Go on from the cursor for about `BATCH_BYTES` of examples. Returns their number and size."""
    room = len(quotas) - 1 - MARKERS
    firsts, numbers, masks = scratch[0], scratch[1], (scratch[2], scratch[3, : len(quotas) // 32 + 1])
    count = at = 0
    while at < BATCH_BYTES and cursor[_VISIT] < dupe_factor * len(order):
        document = order[cursor[_VISIT] % len(order)]
        if not cursor[_GOAL]:
            cursor[_SENTENCE] = document_starts[document]
            cursor[_GOAL] = 2 + python_below(state, room - 1) if real(state) < short_seq_prob else room
        pair = _next_pair(state, cursor, sentence_starts, document_starts, order, room)
        a_start, a_size, b_start, b_size, _ = pair
        _set_all(is_written[a_start : a_start + a_size])
        _set_all(is_written[b_start : b_start + b_size])
        quota = quotas[a_size + b_size + MARKERS]
        if len(continues):
            a, b = tokens[a_start : a_start + a_size], tokens[b_start : b_start + b_size]
            _mask_words(state, a_size, firsts, numbers[: _find_words(a, b, continues, firsts)], quota, entry_ids, masks)
        else:
            _mask_tokens(state, a_size, numbers[: a_size + b_size], quota, entry_ids, masks)
        starts[count], count = at, count + 1
        at = pack(pair, masks, numbers, out, at)
        if cursor[_SENTENCE] == document_starts[document + 1]:
            cursor[_VISIT], cursor[_GOAL] = cursor[_VISIT] + 1, 0
    return count, at
