"""Removing the lines that C4 discards, and counting the sentences of the rest."""

from typing import NamedTuple

import numpy as np

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.quality import utf8
from pretrain_ops.curation.quality.characters import BLANK, DECIMAL, END_MARK, KINDS, NOT_PUNCTUATION
from pretrain_ops.curation.quality.utf8 import NEWLINE, PADDING, texts_of
from pretrain_ops.curation.quality.words import END, FACTS, LENGTH_SHIFT, START, word_counts, words_of
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, Int64Table, helper, inline, kernel
from pretrain_ops.kernels.bits import trailing_zeros
from pretrain_ops.records.byte_masks import BLOCK_BYTES, equal_to, first_bits, in_either_case, without_lowest

LOREM_IPSUM, JAVASCRIPT, CURLY_BRACKET, POLICY, CITATION, NO_TERMINAL_MARK = (1 << n for n in range(6))

_POLICIES = ["terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies"]
_PHRASES = {"lorem ipsum": LOREM_IPSUM, "javascript": JAVASCRIPT} | dict.fromkeys(_POLICIES, POLICY)
_SPELLINGS = np.array([list(each.encode().ljust(18, b"\0")) for each in [*_PHRASES, "[edit]", "[citation needed]"]])
_MEANINGS = np.array(list(_PHRASES.values()))
_TERMINAL_MARKS = tuple(b".?!\"'")
_OPENING, _CLOSING, _BRACE, _SPACE, _KELVIN = map(ord, "[]{ \u212a")


class Cleaned(NamedTuple):
    batch: Batch
    faults: Int64s
    """The first of `LOREM_IPSUM` and `CURLY_BRACKET` that each document has, or 0."""
    lines: Int64Table
    """Each line that stays: its document, whether it changed, and its start and end in the new or else the old data."""


def cleaned(batch: Batch, checks: int, min_words: int, longest_word: int) -> Cleaned:
    """`checks` has the flag of each check that is on."""
    kept, results = np.empty(len(batch.data) + len(batch) + PADDING, np.uint8), np.zeros((3, len(batch)), np.int64)
    lines = np.empty((len(batch.data) + len(batch), 4), np.int64)  # Pages that are never touched cost nothing.
    size, count = _clean(*batch.shared(texts_of), KINDS, checks, min_words, longest_word, kept, results, lines)
    return Cleaned(batch.with_data(kept[:size], results[0], results[1]), results[2], lines[:count])


def sentence_counts(batch: Batch, kept: Cleaned) -> Int64s:
    """Only the lines that changed are split into words again. A later step gets the new texts' word counts."""
    is_changed, counts = kept.lines[:, 1] != 0, np.zeros((2, len(batch)), np.int64)
    changed, unchanged = kept.lines[is_changed], kept.lines[~is_changed]
    new = Batch(kept.batch.data, changed[:, 2], changed[:, 3], batch.column)
    for source, lines in ((batch, unchanged), (new, changed)):
        if len(lines):
            firsts, rows = source.shared(words_of)
            _count_lines(source.data, rows[: firsts[-1]], lines, counts)
    kept.batch.share(word_counts, counts[0])
    return counts[1, :]


@helper
def _match(data: Bytes, start: int, end: int, spelling: int, in_any_case: bool) -> int:
    """Return the end of one of the `_SPELLINGS` if it is at `start`, and otherwise `start`."""
    at, index = start, 0
    while _SPELLINGS[spelling, index]:
        code, at = utf8.character(data, at) if at < end else (0, at)
        # The Kelvin sign is the one character outside ASCII whose lower case is in it.
        lower = ord("k") if code == _KELVIN else code | 0x20 if ord("A") <= code <= ord("Z") else code
        if (lower if in_any_case else code) != _SPELLINGS[spelling, index]:
            return start
        index += 1
    return at


@inline
def _citation_end(data: Bytes, start: int, end: int, kinds: Int32s) -> int:
    at = start + 1
    while at < end and kinds[utf8.character(data, at)[0]] & DECIMAL:
        at = utf8.character(data, at)[1]
    if at < end and data[at] == _CLOSING:
        return at + 1
    return max(_match(data, start, end, len(_MEANINGS), False), _match(data, start, end, len(_MEANINGS) + 1, False))


@inline
def _copy_line(data: Bytes, start: int, end: int, kinds: Int32s, skips_citations: bool, kept: Buffer, size: int) -> int:
    at = start
    while start < end:
        at = utf8.find(data, at, end, _OPENING) if skips_citations else end
        following = _citation_end(data, at, end, kinds) if at < end else end
        if following == at < end:
            at += 1
            continue
        for offset in range(at - start):
            kept[np.uint64(size + offset)] = data[np.uint64(start + offset)]
        size, start, at = size + at - start, following, following
    return size


@inline
def _has_fit_words(data: Bytes, start: int, end: int, kinds: Int32s, min_words: int, longest_word: int) -> bool:
    words = run = 0
    while start < end and (words < min_words or run + end - start > longest_word):
        # A space in the next bytes ends the word well within the limit.
        spaces = first_bits(equal_to(data, start + BLOCK_BYTES // 2, _SPACE), end - start - BLOCK_BYTES // 2)
        if words >= min_words and end - start > BLOCK_BYTES and run + 2 * BLOCK_BYTES < longest_word and spaces:
            start, run = start + BLOCK_BYTES // 2 + trailing_zeros(spaces), 0
        code, start = utf8.character(data, start)
        run = 0 if kinds[code] & BLANK else run + 1
        words += run == 1
        if run > longest_word:
            return False
    return words >= min_words


@inline
def _phrases_in(data: Bytes, start: int, end: int) -> int:
    found = 0
    for at in range(start, end, BLOCK_BYTES):
        found |= CURLY_BRACKET if first_bits(equal_to(data, at, _BRACE), end - at) else 0
        for phrase in range(len(_MEANINGS)):
            places = first_bits(-1, end - at)
            for offset in range(3):
                places &= in_either_case(data, at + offset, _SPELLINGS[phrase, offset])
            while places:
                place, places = at + trailing_zeros(places), without_lowest(places)
                found |= _MEANINGS[phrase] if _match(data, place, end, phrase, True) > place else 0
    return found


@kernel
def _clean(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    kinds: Int32s,
    checks: int,
    min_words: int,
    longest_word: int,
    kept: Buffer,
    results: Int64Table,
    lines: Int64Table,
) -> tuple[int, int]:
    size = count = 0
    for text in range(len(starts)):
        following, text_start, fault = starts[text], size, 0
        while following < ends[text]:
            start = following
            line_end, following = utf8.first_line(data, start, ends[text], kinds)
            left, right = utf8.stripped(data, start, line_end, kinds)
            if not _has_fit_words(data, left, right, kinds, min_words, longest_word):
                continue
            end = _copy_line(data, left, right, kinds, checks & CITATION != 0, kept, size)
            has_mark = end > size and kept[end - 1] in _TERMINAL_MARKS
            if checks & NO_TERMINAL_MARK and (not has_mark or utf8.ends_with_periods(kept, size, end)):
                continue
            found = _phrases_in(kept, size, end) & checks
            fault = fault or found & LOREM_IPSUM or (0 if found & JAVASCRIPT else found & CURLY_BRACKET)
            if not found & (JAVASCRIPT | POLICY):
                line, is_changed = lines[count], end - size < right - left
                line[0], line[1], line[2], line[3] = (text, 1, size, end) if is_changed else (text, 0, left, right)
                kept[end], size, count = NEWLINE, end + 1, count + 1
        results[0, text], results[1, text] = utf8.stripped(kept, text_start, size, kinds)
        results[2, text] = fault
    return size, count


@kernel
def _count_lines(data: Bytes, words: Int64Table, lines: Int64Table, counts: Int64Table) -> None:
    """Add the lines' words and sentences to their documents'.

    After an end mark, the next word that is not punctuation starts a sentence, and so does any more than one space.
    """
    word = 0
    for line in range(len(lines)):
        text, start, end = lines[line, 0], lines[line, 2], lines[line, 3]
        while word < len(words) and words[word, START] < start:
            word += 1
        first, sentences, has_ended = word, 1, False
        while word < len(words) and words[np.uint64(word), START] < end:
            facts, at, word = words[np.uint64(word), FACTS], words[np.uint64(word), END], word + 1
            if facts & END_MARK and facts >> LENGTH_SHIFT == 1:
                has_ended = True
            elif has_ended and facts & NOT_PUNCTUATION:
                sentences, has_ended = sentences + 1, False
            if has_ended and at < end:
                following = min(words[word, START], end) if word < len(words) else end
                if at + (data[at] == _SPACE) < following:
                    sentences, has_ended = sentences + 1, False
        counts[0, text] += word - first
        counts[1, text] += sentences
