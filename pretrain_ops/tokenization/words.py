"""Text as lines of numbered words, so that each distinct word is tokenised once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, inline, kernel
from pretrain_ops.kernels.bits import trailing_zeros
from pretrain_ops.records.unaligned import load_8, prefetch
from pretrain_ops.tokenization.ragged import Ragged

UNNUMBERED = 0
"""The empty word. It also stands for the new words of a line so long that the table filled up in it."""

# A stretch ends with the line in which one of these is reached. They bound memory on text whose words never repeat.
STRETCH_WORDS = 1 << 18
STRETCH_WORD_BYTES = 1 << 22
STRETCH_LINES = 1 << 18
_SLOTS = 1 << 19
_MOST_WORDS = _SLOTS * 3 // 4
_MOST_RECENT = 1 << 17
_AHEAD_BYTES = 128
_KEY_BYTES = 16

_MIXER = 0x2545F4914F6CDD1D
_NEWLINE = 0x0A
_IN_WORD, _BLANK, _ALONE = range(3)
BLANKS = "".join(chr(code) for code in range(0x3001) if chr(code).isspace())


class WordBreaks(NamedTuple):
    """Where words end."""

    kinds: Buffer
    """The kind of each code point."""
    may_break: Buffer
    """Whether a character that starts with each byte may end a word."""
    number_every_word: bool
    """Once the table is full, each new word gets a number of its own instead of `UNNUMBERED`."""

    @classmethod
    def of(cls, blanks: Iterable[str], alone: Iterable[range] = (), number_every_word: bool = False) -> "WordBreaks":
        """A character in one of the ranges is a word by itself."""
        kinds, may_break = np.zeros(0x110000, np.uint8), np.zeros(256, np.uint8)
        for blank in blanks:
            kinds[ord(blank)], may_break[blank.encode()[0]] = _BLANK, True
        for codes in alone:
            kinds[codes.start : codes.stop] = _ALONE
            may_break[chr(codes[0]).encode()[0] : chr(codes[-1]).encode()[0] + 1] = True
        return cls(kinds, may_break, number_every_word)


AT_BLANKS = WordBreaks.of(BLANKS)


class Stretch(NamedTuple):
    """Consecutive lines of a text."""

    words: str
    """The distinct words in the order of their numbers, with a newline between them."""
    lines: Ragged
    """The numbers of each line's words."""
    line_starts: Int64s
    """Where each line starts in the text, and where the last ends."""


def find_words(text: bytes, breaks: WordBreaks = AT_BLANKS, stretch_bytes: int = 1 << 40) -> Iterator[Stretch]:
    """Split UTF-8 that ends with a newline; by default, at the characters of `str.isspace`."""
    if text and text[-1] != _NEWLINE:
        raise ValueError("the text must end with a newline")
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + stretch_bytes) + 1 or len(text)
        stretch = _next_stretch(np.frombuffer(text, np.uint8, end), start, breaks)
        yield stretch
        start = stretch.line_starts[-1]


def _next_stretch(text: Bytes, start: int, breaks: WordBreaks) -> Stretch:
    # These are sized for the worst case. Pages that are never touched cost nothing.
    words, numbers = np.empty(2 * (len(text) - start) + 1, np.uint8), np.empty(len(text) - start, np.int32)
    starts = np.empty((2, STRETCH_LINES + 1), np.int64)
    recent = np.full((min(1 << (len(numbers) // 16).bit_length(), _MOST_RECENT), 3), -1, np.int64)
    table = np.zeros(_SLOTS, np.int32), np.empty(_MOST_WORDS, np.int64), recent.reshape(-1)
    word_bytes, lines = _find_words(text, start, *breaks, *table, words, numbers, *starts)
    word_starts, line_starts = starts[:, : lines + 1].copy()
    distinct = words[: word_bytes - 1].tobytes().decode()
    return Stretch(distinct, Ragged(numbers[: word_starts[-1]], word_starts), line_starts)


@inline
def _character(text: Bytes, at: int, kinds: Buffer, may_break: Buffer) -> tuple[int, int]:
    """Return the kind and size of the character at `at`. One that cannot end a word is passed a byte at a time."""
    first = text[np.uint64(at)]
    if not may_break[first]:
        return _IN_WORD, 1
    if first < 0x80:
        return int(kinds[first]), 1
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    if at + size >= len(text):
        return _IN_WORD, 1
    code = first & 0x7F >> size
    for following in range(at + 1, at + size):
        code = code << 6 | text[np.uint64(following)] & 0x3F
    kind = int(kinds[min(code, len(kinds) - 1)])
    return kind, 1 if kind == _IN_WORD else size


@inline
def _is_same_word(text: Bytes, start: int, end: int, words: Buffer, at: int) -> bool:
    # `words` has a newline after each word and no word holds one, so this stops inside it.
    while start < end and text[np.uint64(start)] == words[np.uint64(at)]:
        start += 1
        at += 1
    return start == end and words[np.uint64(at)] == _NEWLINE


@inline
def _up_to_a_gap(eight_bytes: int) -> tuple[int, int]:
    """Return a mask of the bytes up to and with the first that is a space or below, and its place, or 8."""
    gaps = (eight_bytes - 0x2121212121212121) & ~eight_bytes & 0x0101010101010101 << 7
    return gaps ^ gaps - 1, trailing_zeros(gaps) >> 3


@inline
def _key_at(text: Bytes, at: int) -> tuple[int, int, int]:
    """Return the text from `at` through the first gap, as two numbers, and that gap's distance, at most 16."""
    if at + _KEY_BYTES > len(text):
        return 0, 0, _KEY_BYTES
    low, high = load_8(text, at), load_8(text, at + 8)
    (low_mask, low_size), (high_mask, high_size) = _up_to_a_gap(low), _up_to_a_gap(high)
    goes_on = -(low_size >> 3)
    return low & low_mask, high & high_mask & goes_on, low_size + (high_size & goes_on)


@inline
def _place_of(low: int, high: int, places: int) -> int:
    """Return where a key belongs in the cache of short words, which has three numbers in each place."""
    return 3 * ((low + high * 31) * _MIXER >> 46 & places - 1)


@kernel
def _find_words(
    text: Bytes,
    at: int,
    kinds: Buffer,
    may_break: Buffer,
    number_every_word: bool,
    slots: Int32s,
    offsets: Int64s,
    recent: Int64s,
    words: Buffer,
    numbers: Int32s,
    word_starts: Int64s,
    line_starts: Int64s,
) -> tuple[int, int]:
    """Fill the last four arrays with a stretch, and return the size of `words` and the number of lines.

    `slots` is a hash table of the words' numbers, and `offsets` says where each is in `words`. `recent` caches short
    words by their keys. Most words are found there, without a loop whose end the processor must guess. The
    place of the word at `ahead` is fetched from memory before it is needed.
    """
    words[0], word_starts[0], line_starts[0] = _NEWLINE, 0, at
    distinct, word_bytes, count, lines = 1, 1, 0, 0
    ahead, places = at, len(recent) // 3
    while at < len(text) and lines < STRETCH_LINES and distinct < STRETCH_WORDS and word_bytes < STRETCH_WORD_BYTES:
        while text[at] != _NEWLINE:
            if not _AHEAD_BYTES // 4 < ahead - at < 2 * _AHEAD_BYTES:
                ahead = at + _AHEAD_BYTES
            low, high, gap = _key_at(text, ahead)
            prefetch(recent, _place_of(low, high, places) + 1)
            ahead += gap + 1
            low, high, gap = _key_at(text, at)
            place = _place_of(low, high, places)
            if (recent[np.uint64(place)] ^ low) | (recent[np.uint64(place + 1)] ^ high) == 0:
                numbers[np.uint64(count)] = recent[np.uint64(place + 2)]
                count, at = count + 1, at + gap
                at += text[np.uint64(at)] != _NEWLINE
                continue
            kind, size = _character(text, at, kinds, may_break)
            if kind == _BLANK:
                at += size
                continue
            start, mixed = at, 0
            if kind == _ALONE:
                for at in range(start + 1, start + size + 1):
                    mixed = (mixed ^ text[np.uint64(at - 1)]) * _MIXER
            while kind == _IN_WORD:
                mixed = (mixed ^ text[np.uint64(at)]) * _MIXER
                at += 1
                kind, size = _character(text, at, kinds, may_break)
            slot = (mixed >> 40) & (_SLOTS - 1)
            while slots[slot] and not _is_same_word(text, start, at, words, offsets[slots[slot]]):
                slot = (slot + 1) & (_SLOTS - 1)
            numbers[count] = slots[slot]
            if not slots[slot] and (distinct < _MOST_WORDS or number_every_word):
                if distinct < _MOST_WORDS:
                    slots[slot], offsets[distinct] = distinct, word_bytes
                numbers[count] = distinct
                distinct += 1
                for source in range(start, at):
                    words[word_bytes] = text[source]
                    word_bytes += 1
                words[word_bytes] = _NEWLINE
                word_bytes += 1
            if at - start == gap < _KEY_BYTES and kinds[text[at]] == _BLANK:
                recent[place], recent[place + 1], recent[place + 2] = low, high, numbers[count]
            count += 1
        at += 1
        lines += 1
        word_starts[lines], line_starts[lines] = count, at
    return word_bytes, lines
