"""A `tokenizer.json`'s ids at the cost of one call for each distinct word, where that is sure to give the same."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pretrain_ops.kernels import Buffer, Bytes, Flags, allocating_kernel
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.words import BLANKS, WordBreaks, find_words

# A word keeps the blanks before it. Bytes that UTF-8 never has stand for them, and for the end of a text.
_SPACE, _NEWLINE, _OWN_SPACE, _OWN_NEWLINE, _TEXT_END = 0x20, 0x0A, 0xFC, 0xFD, 0xFE
_SPACE_AS_TEXT, _NEWLINE_AS_TEXT = "\udcfc", "\udcfd"
_BREAKS = WordBreaks.of(" \n", number_every_word=True)

# No match of these spans the place where a space follows a visible character.
_PATTERNS = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
    + digits
    + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    for digits in (r"\p{N}{1,3}", r"\p{N}")  # Llama 3's, and Qwen 2's.
]


def word_ends(settings: Mapping[str, Any]) -> str:
    """Return the blanks before which, after a visible character, a text may be cut with no change to its ids.

    `settings` is the file as the library writes it.
    """
    if any(map(_looks_across_a_cut, settings["added_tokens"])):
        return ""
    if settings["normalizer"] not in (None, {"type": "NFC"}):
        return ""
    match settings["pre_tokenizer"]:
        case {"type": "ByteLevel", "use_regex": True, "add_prefix_space": adds_space}:  # GPT-2's pattern.
            return " " if adds_space else " \n"
        case {
            "type": "Sequence",
            "pretokenizers": [
                {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
                {"type": "ByteLevel"},
            ],
        } if pattern in _PATTERNS:
            return " "
    return ""


def _looks_across_a_cut(token: Mapping[str, Any]) -> bool:
    looks_back = token["single_word"] and token["content"].startswith((" ", "\n"))
    return bool(token["rstrip"] or looks_back or re.search(r"\S[ \n]", token["content"]))


def encode_by_word(tokenizer: Tokenizer, ends: str, texts: Sequence[str]) -> Ragged:
    joined = b"".join(text.encode() + bytes([_TEXT_END]) for text in texts)
    marked = _mark_words(np.frombuffer(joined, np.uint8), "\n" in ends, _may_end_blank()).tobytes()
    parts = []
    for stretch in find_words(marked, _BREAKS):
        spaced = stretch.words.replace(_SPACE_AS_TEXT, " ")
        words = [word.replace(_NEWLINE_AS_TEXT, "\n") for word in spaced.split("\n")]
        parts.append(stretch.lines.expanded(tokenizer.encode_in_batches(words)))
    return Ragged.join(parts)


def _may_end_blank() -> Flags:
    """Flag each pair of bytes, taken as one number, that may be the end of a blank."""
    table = np.zeros((256, 256), np.bool_)
    for blank in (each.encode() for each in BLANKS):
        table[blank[-2] if len(blank) > 1 else slice(None), blank[-1]] = True
    table[:, _TEXT_END] = True
    return table.ravel()


@allocating_kernel
def _mark_words(text: Bytes, newline_ends_word: bool, may_end_blank: Flags) -> Buffer:
    """Write a line for each text, with a space at each cut."""
    out, size, before = np.empty(2 * len(text), np.uint8), 0, _TEXT_END
    for byte in text:
        is_space, is_newline = byte == _SPACE, byte == _NEWLINE
        out[np.uint64(size)] = _SPACE
        size += (is_space | (is_newline & newline_ends_word)) & ~may_end_blank[np.uint64(before)]
        shown = _OWN_SPACE if is_space else _OWN_NEWLINE if is_newline else _NEWLINE if byte == _TEXT_END else byte
        out[np.uint64(size)], size, before = shown, size + 1, (before << 8 | byte) & 0xFFFF
    return out[:size]
