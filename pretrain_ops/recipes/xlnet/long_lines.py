"""Finding the sentences in lines that are longer than half a record. Without them, B would never follow A."""

import re

import numpy as np

from pretrain_ops.kernels import Int32s, Int64s
from pretrain_ops.tokenization.sentencepiece_file import WORD_START
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

_CLOSERS = "\"')]\u00bb\u2019\u201d\u300d\u300f"
# These are the stops of Latin, Indic, Arabic, Armenian, Ethiopic, Myanmar, Khmer and Tibetan text.
_SPACED_STOPS = ".!?\u2026\u0964\u0965\u061f\u06d4\u0589\u1362\u1367\u104b\u17d4\u0f0d"
_UNSPACED_STOP = "\u3002"
_TITLE = re.compile(rf"(?i){WORD_START}(mrs?|ms|dr|prof|st|vs|[a-z])")


class SentenceFinder:
    """A sentence starts at the first word after a stop, once any quotes and brackets have closed."""

    def __init__(self, model: SentencePieceModel) -> None:
        ends = np.array([piece.rstrip(_CLOSERS)[-1:] for piece in model.pieces])
        self._is_stop = np.isin(ends, list(_SPACED_STOPS + _UNSPACED_STOP))
        self._needs_blank = ends != _UNSPACED_STOP
        self._is_closer = ends == ""
        self._has_blank = np.array(model.pieces, "U1") == WORD_START
        self._is_title = np.array([len(piece) < 6 and bool(_TITLE.fullmatch(piece)) for piece in model.pieces])

    def starts(self, tokens: Int32s, line_starts: Int64s, longest: int) -> Int64s:
        """Return where a sentence starts inside a line of more than `longest` tokens."""
        sizes = np.diff(line_starts)
        is_long = sizes > longest
        tokens, ends = tokens[np.repeat(is_long, sizes)], np.cumsum(sizes[is_long])
        stops = np.flatnonzero(self._is_stop[tokens])
        lines = np.searchsorted(ends, stops, "right")
        # Each stop is followed by the next token, or by the one after a run of closers.
        closers = np.flatnonzero(self._is_closer[tokens])
        marks = np.sort(np.concatenate([closers, stops]), kind="stable")
        last_marks = marks[~np.isin(marks + 1, closers)]
        starts = last_marks[np.searchsorted(last_marks, stops)] + 1
        is_inside = (stops > (ends - sizes[is_long])[lines]) & (starts < ends[lines])
        stops, starts, lines = stops[is_inside], starts[is_inside], lines[is_inside]
        is_apart = self._has_blank[tokens[starts]] | ~self._needs_blank[tokens[stops]]
        is_start = is_apart & ~self._is_stop[tokens[starts]] & ~self._is_title[tokens[stops - 1]]
        found: Int64s = (starts + (line_starts[1:][is_long] - ends)[lines])[is_start]
        return found
