"""A shard's files to tokens with sentence starts. Done once, for all passes."""

import functools
import string
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.kernels import Int32s, Int64s, Int64Table
from pretrain_ops.recipes.origins import document_lines
from pretrain_ops.recipes.xlnet import text_counts
from pretrain_ops.recipes.xlnet.lines import LineEncoder
from pretrain_ops.recipes.xlnet.long_lines import SentenceFinder
from pretrain_ops.recipes.xlnet.settings import CONTROLS, Normalisation, XLNetSettings
from pretrain_ops.recipes.xlnet.text import TextEncoder
from pretrain_ops.sharding.shard_text import as_lines
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.ragged import merged
from pretrain_ops.tokenization.sentencepiece_file import WORD_START
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

_PUNCTUATION = frozenset(string.punctuation) - frozenset("'=>")


class Stream(NamedTuple):
    tokens: Int32s
    sentence_starts: Int64s
    files: list[slice]
    """Each file that has tokens."""
    documents: Int64Table
    """The start and end of each document among the tokens."""
    tally: Tally
    """All that can be counted before a pass is drawn."""


class StreamEncoder:
    def __init__(self, model: SentencePieceModel, rules: Normalisation) -> None:
        model = model.with_controls(frozenset(CONTROLS), parse=False)
        self._model, self._rules = model, rules
        self._sentences = SentenceFinder(model)
        self.lines = LineEncoder(model, rules)
        self.text = TextEncoder(model, rules, self.lines)
        self.starts_word = np.array([piece[0] in (WORD_START, "<") or piece in _PUNCTUATION for piece in model.pieces])

    def stream(self, pieces: Sequence[Piece], settings: XLNetSettings) -> Stream:
        texts = [as_lines(piece) for piece in pieces]
        lines = self.text.encode(b"".join(texts), settings.from_raw_text, settings.use_eod)
        first_lines = np.searchsorted(lines.offsets, np.cumsum([0, *map(len, texts)]))
        tally = text_counts.count_documents(pieces, first_lines, lines)
        if settings.from_raw_text:
            text_counts.count_unknown(tally, lines, self._model, self._rules)
        else:
            text_counts.count_unknown_ids(tally, lines)
        (tokens, line_starts), blank = lines.ids, lines.blank

        # The original marks sentences with a bit that each non-blank line flips, even one that has no tokens.
        with_tokens = np.diff(line_starts) > 0
        bits = np.logical_xor.accumulate(~blank)[with_tokens]
        flips = line_starts[:-1][with_tokens][1:][bits[1:] != bits[:-1]]
        spans = [slice(start, end) for start, end in pairwise(line_starts[first_lines].tolist()) if start < end]
        starts = [flips, np.array([span.start for span in spans], np.int64)]
        if settings.split_long_lines:
            starts.append(self._sentences.starts(tokens, line_starts, settings.half))
        return Stream(tokens, merged(starts), spans, line_starts[document_lines(pieces)], tally)


@functools.lru_cache(maxsize=2)
def encoder_for(model: SentencePieceModel, rules: Normalisation) -> StreamEncoder:
    return StreamEncoder(model, rules)
