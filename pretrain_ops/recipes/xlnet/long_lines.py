"""Finding the sentences in lines that are longer than half a record. Without them, B would never follow A."""

import re

import numpy as np

from pretrain_ops.kernels import Flags, Int32s, Int64s, allocating_kernel
from pretrain_ops.tokenization.sentencepiece_file import WORD_START
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

_CLOSERS = "\"')]\u00bb\u2019\u201d\u300d\u300f"
# These are the stops of Latin, Indic, Arabic, Armenian, Ethiopic, Myanmar, Khmer and Tibetan text.
_SPACED_STOPS = ".!?\u2026\u0964\u0965\u061f\u06d4\u0589\u1362\u1367\u104b\u17d4\u0f0d"
_UNSPACED_STOP = "\u3002"
_TITLE = re.compile(rf"(?i){WORD_START}(mrs?|ms|dr|prof|st|vs|[a-z])")


class SentenceFinder:
    def __init__(self, model: SentencePieceModel) -> None:
        ends = [piece.rstrip(_CLOSERS)[-1:] for piece in model.pieces]
        self._is_stop = np.array([end != "" and end in _SPACED_STOPS + _UNSPACED_STOP for end in ends])
        self._needs_blank = np.array([end != _UNSPACED_STOP for end in ends])
        self._is_closer = np.array([not end for end in ends])
        self._has_blank = np.array([piece[0] == WORD_START for piece in model.pieces])
        self._is_title = np.array([bool(_TITLE.fullmatch(piece)) for piece in model.pieces])

    def starts(self, tokens: Int32s, line_starts: Int64s, longest: int) -> Int64s:
        """Return where a sentence starts inside a line of more than `longest` tokens."""
        kinds = self._is_stop, self._needs_blank, self._is_closer, self._has_blank, self._is_title
        return _sentence_starts(tokens, line_starts, longest, *kinds)


@allocating_kernel
def _sentence_starts(
    tokens: Int32s,
    line_starts: Int64s,
    longest: int,
    is_stop: Flags,
    needs_blank: Flags,
    is_closer: Flags,
    has_blank: Flags,
    is_title: Flags,
) -> Int64s:
    # Sized for the worst case; pages that are never touched cost nothing.
    starts, count = np.empty(len(tokens), np.int64), 0
    for line in range(len(line_starts) - 1):
        if line_starts[line + 1] - line_starts[line] <= longest:
            continue
        stop = -1
        for at in range(line_starts[line] + 1, line_starts[line + 1]):
            token = tokens[at]
            if is_stop[token]:
                stop = -1 if is_title[tokens[at - 1]] else token
            elif stop >= 0 and not is_closer[token]:
                if has_blank[token] or not needs_blank[stop]:
                    starts[count], count = at, count + 1
                stop = -1
    return starts[:count].copy()
