"""What BERT does to text before it looks anything up: finding words, cleaning them, splitting off punctuation."""

import functools
import re
import string
import unicodedata
from collections.abc import Iterator
from itertools import filterfalse

import numpy as np

from pretrain_ops.kernels import Flags, Int32s
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.words import BLANKS, Stretch, WordBreaks, find_words

END_OF_WORD, GAP = 0x0A, 0x20
STRETCH_BYTES = 1 << 24
_ASCII, _CHARACTERS_KEPT = 0x80, 1 << 15

_IDEOGRAPHS = (
    range(0x3400, 0x4DC0),
    range(0x4E00, 0xA000),
    range(0xF900, 0xFB00),
    range(0x20000, 0x2A6E0),
    range(0x2A700, 0x2CEB0),
    range(0x2F800, 0x2FA20),
)
# Blanks to Python, so they can make a line blank. Inside a line BERT deletes them, and their neighbours join.
_DELETED_BLANKS = "\x0b\x0c\x1c\x1d\x1e\x1f\x85"
_BREAKS = WordBreaks.of(set(BLANKS) - set(_DELETED_BLANKS), _IDEOGRAPHS, number_every_word=True)


def stretches(text: bytes) -> Iterator[Stretch]:
    """Divide valid UTF-8 that ends with a newline into short stretches, so that working on one takes little memory."""
    return find_words(text, _BREAKS, STRETCH_BYTES)


def blank_lines(stretch: Stretch) -> Flags:
    numbers, starts = stretch.lines
    if any(blank in stretch.words for blank in _DELETED_BLANKS):
        visible = np.array([bool(word.strip()) for word in stretch.words.split("\n")])
        starts = np.append(0, np.cumsum(visible[numbers]))[starts]
    return np.equal(starts[1:], starts[:-1])


def normalise(words: str, lower_case: bool, strip_accents: bool) -> Int32s:
    """Return the code points of words that have a newline between them.

    Each word is followed by `END_OF_WORD`, and has a `GAP` on both sides of its punctuation: `It's` is `it ' s`.
    """
    words, rules = words + "\n", (lower_case, strip_accents)
    codes = code_points(words)
    if in_context := "".join(filter(_depends_on_neighbours, map(chr, distinct := _distinct(codes)))):
        codes = code_points("".join(_cleaned_where(in_context, words, *rules)))
        distinct = _distinct(codes)
    # Each distinct character is normalised once. That changes nothing in a word that has just been cleaned.
    forms = [_form_of(code, *rules) for code in distinct]
    sizes = np.zeros(distinct[-1] + 2, np.int64)
    sizes[1:][distinct] = list(map(len, forms))
    return Ragged(codes, np.array([0, len(codes)])).expanded(Ragged(code_points("".join(forms)), sizes.cumsum())).values


def code_points(text: str) -> Int32s:
    return np.frombuffer(bytearray(text, "utf-32-le"), np.int32)


def text_of(codes: Int32s) -> str:
    return codes.tobytes().decode("utf-32-le")


def _distinct(codes: Int32s) -> list[int]:
    """Return all of ASCII, and the other code points that occur."""
    return [*range(_ASCII), *np.flatnonzero(np.bincount(codes[codes >= _ASCII])).tolist()]


@functools.lru_cache(_CHARACTERS_KEPT)
def _depends_on_neighbours(character: str) -> bool:
    """A capital sigma has another lower case at a word's end, and decomposing sorts the combining marks."""
    parts = unicodedata.normalize("NFD", character)
    return character == "\u03a3" or any(unicodedata.combining(each) and not _is_accent(each) for each in parts)


def _cleaned_where(characters: str, words: str, lower_case: bool, strip_accents: bool) -> Iterator[str]:
    """Yield the text in parts, and clean the words that hold any of the characters."""
    end = 0
    for match in re.finditer(f"[{characters}].*", words):
        start = words.rfind("\n", 0, match.start()) + 1
        yield words[end:start]
        yield _cleaned(words[start : (end := match.end())], lower_case, strip_accents)
    yield words[end:]


@functools.lru_cache(_CHARACTERS_KEPT)
def _form_of(code: int, lower_case: bool, strip_accents: bool) -> str:
    return "".join(
        f" {each} " if unicodedata.category(each).startswith("P") or each in string.punctuation else each
        for each in _cleaned(chr(code), lower_case, strip_accents)
    )


def _cleaned(text: str, lower_case: bool, strip_accents: bool) -> str:
    text = "".join(filterfalse(_is_control, text))
    if lower_case:
        text = text.lower()
    return "".join(filterfalse(_is_accent, unicodedata.normalize("NFD", text))) if strip_accents else text


def _is_control(character: str) -> bool:
    return (unicodedata.category(character) in ("Cc", "Cf") and character != "\n") or character == "\ufffd"


def _is_accent(character: str) -> bool:
    return unicodedata.category(character) == "Mn"
