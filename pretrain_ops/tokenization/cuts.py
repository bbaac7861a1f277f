"""The places at which a text may be cut, so that its parts give the ids that the whole does."""

import base64
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pretrain_ops.documents.blanks import BLANKS
from pretrain_ops.kernels import Bytes, Flags, Int64s, kernel
from pretrain_ops.kernels.bits import count_ones, trailing_zeros
from pretrain_ops.records.byte_masks import BLOCK_BYTES, above, equal_to, without_lowest
from pretrain_ops.tokenization.split_patterns import split_pattern

_NEWLINE, _SPACE, _LAST_ASCII = 0x0A, 0x20, 0x7F
_AT_ONCE = 16  # So many places are written whatever a block has, since the processor would guess a loop's end wrong.


class Cuts(NamedTuple):
    """There is always one between a visible character and a space."""

    before_newline: bool
    """Between a visible character and a newline."""
    after_newline: bool
    """Between a newline and a visible ASCII character."""
    no_cut_after: Flags
    """Flags the last two bytes, as one number, of the characters outside ASCII that do not count as visible."""

    def find(self, text: Bytes, text_starts: Int64s) -> tuple[Int64s, Int64s]:
        """Return the edges of the words, and the index among them of each of `text_starts`.

        `text` is the texts, joined, and then a block of zeros.
        """
        # This is sized for the worst case. Pages that are never touched cost nothing.
        places, first_words = np.empty(len(text), np.int64), np.empty_like(text_starts)
        _find_cuts(text, text_starts, *self, places, first_words)
        return places[: first_words[-1] + 1], first_words


def cuts_of(settings: Mapping[str, Any]) -> Cuts | None:
    """`settings` is a `tokenizer.json` as the library writes it. Return None if no cut is sure to be harmless."""
    added = settings["added_tokens"]
    if any(map(_looks_across_a_cut, added)):
        return None
    no_cut_after = np.zeros((256, 256), np.bool_)
    if pattern := split_pattern(settings):
        if pattern.newlines_follow_marks:
            looks_back = any(
                each["lstrip"] or each["single_word"] or re.search(r"\n\S", each["content"]) for each in added
            )
            cuts = Cuts(False, not (looks_back or pattern.adds_space), no_cut_after.ravel())
        else:
            cuts = Cuts(not pattern.adds_space, False, no_cut_after.ravel())
    elif _splits_at_blanks(settings):
        # A character of some later scripts forms one cluster with a space after it, which a normaliser then replaces.
        no_cut_after[:] = True
        no_cut_after[0xC3:0xD8] = False  # Latin, Greek, Cyrillic, Armenian and Hebrew.
        cuts = Cuts(True, False, no_cut_after.ravel())
    else:
        return None
    for blank in BLANKS:
        if not blank.isascii():
            no_cut_after[*blank.encode()[-2:]] = True
    return cuts


def _looks_across_a_cut(token: Mapping[str, Any]) -> bool:
    looks_back = token["single_word"] and token["content"].startswith((" ", "\n"))
    return bool(token["rstrip"] or looks_back or re.search(r"[^\t\n\r ][ \n]", token["content"]))


def _splits_at_blanks(settings: Mapping[str, Any]) -> bool:
    """T5's tokenizer does, and so do others that were converted from SentencePiece."""
    match settings["pre_tokenizer"], settings["normalizer"]:
        case {
            "type": "Sequence",
            "pretokenizers": [
                {"type": "WhitespaceSplit"},
                {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
            ],
        }, {"type": "Precompiled", "precompiled_charsmap": str(rules)}:
            is_found_as_written = not any(each["normalized"] for each in settings["added_tokens"])
            return is_found_as_written and _keeps_blanks(base64.b64decode(rules))
    return False


def _keeps_blanks(rules: bytes) -> bool:
    """Tell whether no rule of a SentencePiece normaliser starts with a space, and a newline stays or becomes one.

    They are stored as the size of a darts-clone trie, that trie, and the replacements with a zero after each.
    """
    size = int.from_bytes(rules[:4], "little")
    units = np.frombuffer(rules, "<u4", size // 4, 4)

    def children(node: int) -> int:
        return node ^ int(units[node]) >> 10 << ((int(units[node]) & 1 << 9) >> 6)

    space, newline = (children(0) ^ byte for byte in b" \n")
    if max(space, newline) >= len(units) or units[space] & 0x800000FF == _SPACE:
        return False
    has_rule = units[newline] & 0x800001FF == 1 << 8 | _NEWLINE
    return not has_rule or rules.startswith(b" \0", 4 + size + int(units[children(newline)] & 0x7FFFFFFF))


@kernel
def _find_cuts(
    text: Bytes,
    text_starts: Int64s,
    before_newline: bool,
    after_newline: bool,
    no_cut_after: Flags,
    places: Int64s,
    first_words: Int64s,
) -> None:
    count = index = 0
    before = np.int64(_SPACE)
    for at in range(0, text_starts[-1] + 1, BLOCK_BYTES):
        newlines, visible, wide = equal_to(text, at, _NEWLINE), above(text, at, _SPACE), above(text, at, _LAST_ASCII)
        cuts = (equal_to(text, at, _SPACE) | (newlines if before_newline else 0)) & (visible << 1 | (before > _SPACE))
        doubtful = cuts & (wide << 1 | (before > _LAST_ASCII))
        while doubtful:
            place = at + trailing_zeros(doubtful)
            if no_cut_after[np.uint64(text[np.uint64(place - 2)] * 256 + text[np.uint64(place - 1)])]:
                cuts ^= 1 << place - at
            doubtful = without_lowest(doubtful)
        if after_newline:
            cuts |= visible & ~wide & (newlines << 1 | (before == _NEWLINE))
        while index < len(text_starts) and text_starts[index] < at + BLOCK_BYTES:
            first_words[index] = count + count_ones(cuts & ~(-1 << text_starts[index] - at))
            cuts |= 1 << text_starts[index] - at
            index += 1
        written, count = count, count + count_ones(cuts)
        while cuts:
            for offset in range(_AT_ONCE):
                places[np.uint64(written + offset)] = at + trailing_zeros(cuts)
                cuts = without_lowest(cuts)
            written += _AT_ONCE
        before = np.int64(text[np.uint64(at + BLOCK_BYTES - 1)])
