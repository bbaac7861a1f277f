"""A shard's text to documents of sentences of tokens."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.kernels import Int32s, Int64s
from pretrain_ops.recipes.bert.text_counts import TextCounter
from pretrain_ops.sharding.shard_text import as_lines
from pretrain_ops.tokenization import wordpiece_text
from pretrain_ops.tokenization.ragged import merged
from pretrain_ops.tokenization.wordpiece import WordPieceEncoder


class Documents(NamedTuple):
    """No sentence and no document is empty."""

    tokens: Int32s
    sentence_starts: Int64s
    """Each sentence's first token, then the number of tokens."""
    document_starts: Int64s
    """Each document's first sentence, then the number of sentences."""


def read_documents(pieces: Sequence[Piece], encoder: WordPieceEncoder, counter: TextCounter) -> Documents:
    """Take each line for a sentence, and show the counter all the text.

    Only a blank line ends a document: neither a line without tokens nor the end of a file does.
    """
    tokens: list[Int32s] = []
    sentence_starts, document_starts = [], [np.zeros(1, np.int64)]
    size = sentences = 0
    for part in _parts(pieces):
        text = as_lines(part)
        for lines in encoder.encode_stretches(text):
            ids, starts = lines.ids
            is_sentence = starts[1:] > starts[:-1]
            tokens.append(ids)
            sentence_starts.append(size + starts[:-1][is_sentence])
            document_starts.append(merged([sentences + np.cumsum(is_sentence)[lines.blank]]))
            size, sentences = size + len(ids), sentences + len(sentence_starts[-1])
            counter.add_lines(text, lines, part.path)
    return Documents(
        tokens[0] if len(tokens) == 1 else np.concatenate([np.empty(0, np.int32), *tokens]),
        np.concatenate([*sentence_starts, [size]]),
        merged([*document_starts, np.array([sentences])]),
    )


def _parts(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Yield a stretch of lines at a time, since `as_lines` may copy what it is given."""
    for piece in pieces:
        start = 0
        while start < len(piece.content):
            end = piece.content.find(b"\n", start + wordpiece_text.STRETCH_BYTES) + 1 or len(piece.content)
            yield Piece(piece.content[start:end], piece.path)
            start = end
