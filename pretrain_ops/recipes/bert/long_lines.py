"""Splitting lines that are too long for half a record, so that the sampler does not truncate them.

It works on tokens, where lengths are exact and every script looks the same. With a limit of 8:

    it rained . we stayed in , read a book and then slept .
    it rained . | we stayed in , | read a book and then slept .
"""

import functools
import unicodedata

import numpy as np

from pretrain_ops.kernels import Buffer, Int32s, Int64s, helper, inline, kernel
from pretrain_ops.recipes.bert.documents import Documents
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, WordPieceVocabulary

# The part that a token plays in finding a break. The kinds from _STOP on are punctuation that follows a word.
_WORD, _INSIDE_WORD, _NUMBER, _NUMBER_END, _ABBREVIATION, _OPENING, _QUOTE = range(7)
_STOP, _PERIOD, _PAUSE, _CLOSING, _JOINER = range(7, 12)
_NO_BREAK, _BETWEEN_WORDS, _AFTER_CLAUSE = range(3)

# These are the marks of Latin, Chinese, Japanese, Indic, Arabic, Armenian, Ethiopic, Myanmar, Khmer and Tibetan text.
_STOPS = "!?\u2026\u3002\uff01\uff0e\uff1f\uff61\u0964\u0965\u061f\u06d4\u0589\u1362\u1367\u104b\u17d4\u0f0d"
_PAUSES = ",;:\u3001\uff0c\uff1a\uff1b\u060c\u061b\u1363\u1364\u104a"
_TITLES = ("mr", "mrs", "ms", "dr", "prof", "st", "vs", "fig")
_KINDS_BY_ENTRY = {
    ".": _PERIOD,
    '"': _QUOTE,
    **dict.fromkeys(_STOPS, _STOP),
    **dict.fromkeys(_PAUSES, _PAUSE),
    **dict.fromkeys("'\u2019-/_", _JOINER),
    **dict.fromkeys([*_TITLES, *map(str.title, _TITLES)], _ABBREVIATION),
}
# A letter by itself before a period is an initial, as in "J. Smith" and "e.g.".
_KINDS_BY_CATEGORY = {"Lu": _ABBREVIATION, "Ll": _ABBREVIATION, "Ps": _OPENING, "Pi": _OPENING}
_KINDS_BY_CATEGORY |= {"Pe": _CLOSING, "Pf": _CLOSING}


def split_long_lines(documents: Documents, vocabulary: WordPieceVocabulary, longest: int) -> Documents:
    """Split each line of over `longest` tokens into its sentences, and each such sentence between words."""
    tokens, line_starts, document_starts = documents
    starts = np.empty(len(tokens) + 1, np.int64)  # This is the worst case. Pages that are never touched cost nothing.
    starts = starts[: _find_sentences(tokens, line_starts, token_kinds(vocabulary), longest, starts) + 1]
    return Documents(tokens, starts, np.searchsorted(starts, line_starts[document_starts]))


@functools.lru_cache(maxsize=2)
def token_kinds(vocabulary: WordPieceVocabulary) -> Buffer:
    kinds = np.zeros(vocabulary.vocab_size, np.uint8)
    kinds[list(vocabulary.ids.values())] = list(map(_kind_of, vocabulary.entries))
    return kinds


def _kind_of(entry: str) -> int:
    if entry.startswith(CONTINUATION):
        return _NUMBER_END if entry[-1].isdigit() else _INSIDE_WORD
    if entry.isdigit():
        return _NUMBER
    if entry in _KINDS_BY_ENTRY:
        return _KINDS_BY_ENTRY[entry]
    return _KINDS_BY_CATEGORY.get(unicodedata.category(entry), _WORD) if len(entry) == 1 else _WORD


@inline
def _kind_at(line: Int32s, at: int, kinds: Buffer) -> int:
    return int(kinds[line[at]]) if 0 <= at < len(line) else _WORD


@helper
def _sentence_end(line: Int32s, start: int, kinds: Buffer, is_quoted: bool) -> tuple[int, bool]:
    """Find the end of the sentence at `start`, after its closing marks, and whether a quotation is open there."""
    has_stopped = False
    for at in range(start, len(line)):
        kind = _kind_at(line, at, kinds)
        if has_stopped and kind < _STOP and not (kind == _QUOTE and is_quoted):
            return at, is_quoted
        if kind == _QUOTE:
            is_quoted = not is_quoted
        elif kind == _PERIOD:
            before = _kind_at(line, at - 1, kinds)
            is_decimal = before in (_NUMBER, _NUMBER_END) and _kind_at(line, at + 1, kinds) == _NUMBER
            is_initial = before == _ABBREVIATION and _kind_at(line, at - 2, kinds) != _JOINER
            has_stopped = not (is_decimal or is_initial)
        elif kind in (_STOP, _PAUSE):
            has_stopped = kind == _STOP
    return len(line), is_quoted


@inline
def _break_before(line: Int32s, at: int, kinds: Buffer) -> int:
    before, kind = _kind_at(line, at - 1, kinds), _kind_at(line, at, kinds)
    if kind in (_INSIDE_WORD, _NUMBER_END) or kind >= _QUOTE or before in (_OPENING, _JOINER):
        return _NO_BREAK
    if before in (_PAUSE, _PERIOD):
        return _NO_BREAK if kind == _NUMBER else _AFTER_CLAUSE if before == _PAUSE else _BETWEEN_WORDS
    return _BETWEEN_WORDS


@helper
def _part_end(line: Int32s, start: int, kinds: Buffer, longest: int) -> int:
    """Find where to break a sentence that goes on for more than `longest` tokens from `start`.

    The sampler adds parts to a record until it overflows and then truncates it, so small parts lose less. The aim is
    half of `longest`, or a clause's end that is not far short of it.
    """
    aim = start + (longest + 1) // 2
    for at in range(aim, start + longest // 4, -1):
        if _break_before(line, at, kinds) == _AFTER_CLAUSE:
            return at
    for at in range(aim, start, -1):
        if _break_before(line, at, kinds) != _NO_BREAK:
            return at
    for at in range(aim + 1, start + longest + 1):
        if _break_before(line, at, kinds) != _NO_BREAK:
            return at
    return aim  # One word is too long, as a phrase of Thai can be.


@kernel
def _find_sentences(tokens: Int32s, line_starts: Int64s, kinds: Buffer, longest: int, starts: Int64s) -> int:
    """Store each sentence's first token and then the number of tokens. Return the number of sentences."""
    count = 0
    for index in range(len(line_starts) - 1):
        line = tokens[line_starts[index] : line_starts[index + 1]]
        start, end, is_quoted = 0, 0 if len(line) > longest else len(line), False
        while start < len(line):
            starts[count], count = line_starts[index] + start, count + 1
            if start == end:
                end, is_quoted = _sentence_end(line, start, kinds, is_quoted)
            start = _part_end(line, start, kinds, longest) if end - start > longest else end
    starts[count] = len(tokens)
    return count
