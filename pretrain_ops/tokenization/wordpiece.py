"""BERT's tokenizer, exactly, at the cost of one look-up for each distinct word."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Flags, Int32s, Int32Table, Int64s, inline, kernel
from pretrain_ops.tokenization import wordpiece_text
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.wordpiece_text import END_OF_WORD, GAP, code_points, text_of
from pretrain_ops.tokenization.words import Stretch

LONGEST_WORD = 200  # In code points. A longer one is unknown.
UNKNOWN_WORDS_KEPT, UNKNOWN_WORD_SHOWN = 200, 40

# The trie is a hash table of edges. A node goes by the slot of the edge that leads to it.
_PARENT, _CODE, _ID = range(3)
_ROOT, _NONE = -2, -1
_HASH = ord("#")  # Two of them start an entry that continues a word.


class EncodedLines(NamedTuple):
    ids: Ragged
    blank: Flags
    """A line can have no ids and yet not be blank."""
    unknown_words: Counter[str]
    """The commonest unknown words, with their counts. A count may fall short if some stretches rarely have it."""
    unknown_characters: Int64s
    """The number of each line's characters that became [UNK]. Those that normalisation removes do not count."""
    line_starts: Int64s
    """Where each line starts in the text's bytes, and where the last ends."""


class WordPieceEncoder:
    def __init__(self, ids: Mapping[str, int], unknown_id: int, lower_case: bool, strip_accents: bool) -> None:
        self._unknown_id = unknown_id
        self._rules = lower_case, strip_accents
        entries = code_points("\n".join(ids) + "\n")
        self._trie = np.full((1 << len(entries).bit_length(), 3), _NONE, np.int32)
        _fill_trie(self._trie, entries, np.array(list(ids.values()), np.int32))

    def encode_lines(self, text: bytes) -> EncodedLines:
        """`text` is valid UTF-8 in which each line ends with a newline."""
        parts = list(self.encode_stretches(text))
        return EncodedLines(
            Ragged.join([part.ids for part in parts]),
            np.concatenate([np.empty(0, np.bool_), *(part.blank for part in parts)]),
            sum((part.unknown_words for part in parts), Counter()),
            np.concatenate([np.empty(0, np.int64), *(part.unknown_characters for part in parts)]),
            np.concatenate([np.zeros(1, np.int64), *(part.line_starts[1:] for part in parts)]),
        )

    def encode_stretches(self, text: bytes) -> Iterator[EncodedLines]:
        """Encode the text some megabytes of lines at a time."""
        for stretch in wordpiece_text.stretches(text):
            codes = wordpiece_text.normalise(stretch.words, *self._rules)
            # These are sized for the worst case. Pages that are never touched cost nothing.
            ids, starts = np.empty(len(codes), np.int32), np.empty(len(codes) + 1, np.int64)
            unknown = np.empty((len(codes) // 2, 3), np.int32)
            words, unknowns = _encode_words(codes, self._trie, self._unknown_id, ids, starts, unknown)
            unknown = unknown[:unknowns]
            yield EncodedLines(
                stretch.lines.expanded(Ragged(ids[: starts[words]], starts[: words + 1])),
                wordpiece_text.blank_lines(stretch),
                _commonest(unknown, codes, stretch.lines.values),
                _unknown_characters(unknown, codes, stretch),
                stretch.line_starts,
            )


def _commonest(unknown: Int32Table, codes: Int32s, numbers: Int32s) -> Counter[str]:
    words: Counter[str] = Counter()
    if len(unknown):
        counts = np.bincount(numbers)[unknown[:, 0]]
        for index in np.argsort(-counts, kind="stable")[:UNKNOWN_WORDS_KEPT]:
            _, start, end = unknown[index]
            word = unicodedata.normalize("NFC", text_of(codes[start:end][:LONGEST_WORD]))
            words[word[:UNKNOWN_WORD_SHOWN] + "..." * (len(word) > UNKNOWN_WORD_SHOWN)] += int(counts[index])
    return words


def _unknown_characters(unknown: Int32Table, codes: Int32s, stretch: Stretch) -> Int64s:
    if not len(unknown):
        return np.zeros(len(stretch.line_starts) - 1, np.int64)
    # Normalising can lengthen a word, as it does Hangul. So the parts are composed again, and capped at the word.
    numbers, starts, ends = unknown.T
    sizes = ends - starts + 1
    offsets = np.cumsum(sizes)
    parts = codes[np.arange(offsets[-1]) + np.repeat(ends + 1 - offsets, sizes)]
    parts[offsets - 1] = END_OF_WORD
    lengths = _line_lengths(unicodedata.normalize("NFC", text_of(parts)))
    whole = _line_lengths(stretch.words + "\n")
    by_word = np.minimum(np.bincount(numbers, lengths, len(whole)).astype(np.int64), whole)
    values, line_starts = stretch.lines
    places = np.flatnonzero((by_word > 0).take(values))
    return np.diff(np.append(0, np.cumsum(by_word[values[places]]))[np.searchsorted(places, line_starts)])


def _line_lengths(text: str) -> Int64s:
    return np.diff(np.flatnonzero(code_points(text) == END_OF_WORD), prepend=-1) - 1


@inline
def _slot(trie: Int32Table, node: int, code: int) -> int:
    """Find the slot where the edge is, or would be."""
    slot = ((node << 21 | code) * 0x2545F4914F6CDD1D >> 32) & (len(trie) - 1)
    while trie[slot, _CODE] != _NONE and (trie[slot, _PARENT] != node or trie[slot, _CODE] != code):
        slot = (slot + 1) & (len(trie) - 1)
    return slot


@kernel
def _fill_trie(trie: Int32Table, entries: Int32s, ids: Int32s) -> None:
    node, entry = _ROOT, 0
    for code in entries:
        if code != END_OF_WORD:
            slot = _slot(trie, node, code)
            trie[slot, _PARENT], trie[slot, _CODE], node = node, code, slot
            continue
        if node != _ROOT:
            trie[node, _ID] = ids[entry]
        node, entry = _ROOT, entry + 1


@inline
def _longest_entry(trie: Int32Table, node: int, codes: Int32s, start: int, end: int) -> tuple[int, int]:
    """Return the entry's id and its end, which is `start` if there is none."""
    found, found_end = _NONE, start
    for at in range(start, end):
        node = _slot(trie, node, codes[at])
        if trie[node, _CODE] == _NONE:
            break
        if trie[node, _ID] != _NONE:
            found, found_end = trie[node, _ID], at + 1
    return found, found_end


@kernel
def _encode_words(
    codes: Int32s, trie: Int32Table, unknown_id: int, ids: Int32s, starts: Int64s, unknown: Int32Table
) -> tuple[int, int]:
    """Store each word's ids, and each unknown part as its word's number, its start and its end. Count both."""
    # In a vocabulary with no `##` this is an empty slot, from which no edge leads.
    continuation = _slot(trie, _slot(trie, _ROOT, _HASH), _HASH)
    size = words = unknowns = start = starts[0] = 0
    for end in range(len(codes)):
        code = codes[end]
        if code != GAP and code != END_OF_WORD:
            continue
        at, first = start, size
        while at < end <= start + LONGEST_WORD:
            ids[size], following = _longest_entry(trie, _ROOT if at == start else continuation, codes, at, end)
            if following == at:
                break
            size, at = size + 1, following
        if at < end:
            ids[first], size = unknown_id, first + 1
            unknown[unknowns, 0], unknown[unknowns, 1], unknown[unknowns, 2] = words, start, end
            unknowns += 1
        if code == END_OF_WORD:
            words += 1
            starts[words] = size
        start = end + 1
    return words, unknowns
