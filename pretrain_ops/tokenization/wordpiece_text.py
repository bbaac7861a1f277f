"""What BERT does to text before it looks anything up: finding words, cleaning them, splitting off punctuation."""

import string
import unicodedata
from collections.abc import Iterator

import numpy as np

from pretrain_ops.kernels import Buffer, Flags, Int32s
from pretrain_ops.tokenization.words import BLANKS, Stretch, WordBreaks, find_words

END_OF_WORD, GAP = 0x0A, 0x20
STRETCH_BYTES = 1 << 24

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

_UNSEEN, _PLAIN, _CONTROL, _MARK, _PUNCTUATION = range(5)
_classes = np.zeros(0x110000, np.uint8)  # Filled as characters turn up: all of Unicode would take half a second.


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
    words += "\n"
    codes = code_points(words)
    if (controls := _classes_of(codes) == _CONTROL).any():
        words = text_of(codes[~controls])
    # A newline is neither cased nor ignored by the rule for a final sigma, so all the words can be done at once.
    if lower_case:
        words = words.lower()
    if strip_accents:
        words = unicodedata.normalize("NFD", words)
    codes = code_points(words)
    classes = _classes_of(codes)
    if strip_accents and (marks := classes == _MARK).any():
        codes, classes = codes[~marks], classes[~marks]
    punctuation = np.flatnonzero(classes == _PUNCTUATION)
    return np.insert(codes, np.column_stack([punctuation, punctuation + 1]).ravel(), GAP)


def code_points(text: str) -> Int32s:
    return np.frombuffer(bytearray(text, "utf-32-le"), np.int32)


def text_of(codes: Int32s) -> str:
    return codes.tobytes().decode("utf-32-le")


def _classes_of(codes: Int32s) -> Buffer:
    classes = _classes.take(codes)
    if classes.all():
        return classes
    for code in set(codes[classes == _UNSEEN].tolist()):
        _classes[code] = _classify(chr(code))
    return _classes.take(codes)


def _classify(character: str) -> int:
    category = unicodedata.category(character)
    if (category in ("Cc", "Cf") and character != "\n") or character == "\ufffd":
        return _CONTROL
    if category.startswith("P") or character in string.punctuation:
        return _PUNCTUATION
    return _MARK if category == "Mn" else _PLAIN
