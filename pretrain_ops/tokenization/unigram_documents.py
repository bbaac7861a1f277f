"""SentencePiece's unigram encoding of long texts, a distinct word at a time.

In a long text the score grows so large that rounding decides some word's path in nearly every one. So the library's
float32 score is kept up along the text, and such a word is searched again from it, with the library's arithmetic.
"""

from collections.abc import Callable, Sequence

import numpy as np
from sentencepiece import SentencePieceProcessor

from pretrain_ops.kernels import Bytes, Float32s, Float64s, Int32s, Int64s, helper, kernel
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.sentencepiece_file import WORD_START, PieceType
from pretrain_ops.tokenization.unigram import UnigramEncoder, character_bytes, find_node
from pretrain_ops.tokenization.words import Stretch, WordBreaks, find_words

_BREAKS = WordBreaks.of(" \n", number_every_word=True)
_UNKNOWN_PENALTY = np.float32(10)  # Below the lowest score of a piece.
_RESET = 100_000  # The library starts again from 0 when a score passes this.


class DocumentEncoder:
    """Encodes documents for a model that `encodes_documents_by_word`. The rest of the texts go to `by_library`."""

    def __init__(
        self,
        processor: SentencePieceProcessor,
        pieces: Sequence[str],
        piece_types: Sequence[int],
        by_library: Callable[[Sequence[str]], Ragged],
    ) -> None:
        self._by_library, self._words = by_library, UnigramEncoder(processor, pieces, piece_types)
        self._scores = self._words.scores.copy()
        is_normal = np.array(piece_types) == PieceType.NORMAL
        self._unknown_id: int = processor.unk_id()
        self._scores[self._unknown_id] = self._scores[is_normal].min() - _UNKNOWN_PENALTY

    def encode(self, texts: Sequence[str]) -> Ragged:
        parts, done = [], 0
        for stretch in find_words("".join(text.replace("\n", " ") + "\n" for text in texts).encode(), _BREAKS):
            own = texts[done : done + len(stretch.line_starts) - 1]
            done += len(own)
            # The library trims WORD_START from the end of a text only. It is also quicker if few words come again.
            by_word = WORD_START not in stretch.words and 2 * len(stretch.words) < sum(map(len, own))
            parts.append(self.encode_stretch(stretch) if by_word else self._by_library(own))
        return Ragged.join(parts)

    def encode_stretch(self, stretch: Stretch) -> Ragged:
        words = self._words.encode(stretch.words)
        starts = np.append(0, np.flatnonzero(words.text == ord("\n")) + 1)
        (numbers, line_starts), (ids, id_starts), (edges, piece_at) = stretch.lines, words.ids, self._words.trie
        word_bytes = np.diff(starts)
        # Below its limit, neither rounding nor a reset can touch a word's path.
        limits = np.minimum(words.tolerances - words.weights, _RESET - word_bytes * np.abs(self._scores).max()) - 1
        # This is sized for the worst case. Pages that are never touched cost nothing.
        out = np.empty(np.bincount(numbers, minlength=len(word_bytes)) @ word_bytes, np.int32)
        out_starts = np.zeros(len(line_starts), np.int64)
        path, last_piece, last_start = np.empty((3, word_bytes.max()), np.int32)
        paths = np.empty(word_bytes.max(), np.float32), path, last_piece, last_start
        model = edges, piece_at, self._scores, self._unknown_id
        _encode(numbers, line_starts, words.text, starts, ids, id_starts, limits, *model, *paths, out, out_starts)
        return Ragged(out[: out_starts[-1]], out_starts)


@helper
def _search(
    word: Bytes,
    edges: Int64s,
    piece_at: Int32s,
    scores: Float32s,
    unknown_id: int,
    best: Float32s,
    last_piece: Int32s,
    last_start: Int32s,
) -> None:
    """Fill in the best path to each byte, from the score in `best[0]`. Of equal paths, the first found stays."""
    for end in range(1, len(word) + 1):
        best[end] = -np.inf
    start = farthest = 0
    while start < len(word):
        if abs(best[start]) > _RESET:
            for end in range(max(start, farthest), start - 1, -1):
                best[end] -= best[start]
        next_start, node, is_known = start + character_bytes(word[start]), -1, False
        for end in range(start + 1, len(word) + 1):
            node, _ = find_node(edges, node, word[end - 1])
            if not edges[node]:
                break
            piece = piece_at[node]
            if piece >= 0:
                is_known |= end == next_start
                farthest, score = max(farthest, end), best[start] + scores[piece]
                if score > best[end]:
                    best[end], last_piece[end], last_start[end] = score, piece, start
        score = best[start] + scores[unknown_id]
        if not is_known and score > best[next_start]:
            best[next_start], last_piece[next_start], last_start[next_start] = score, unknown_id, start
        start = next_start


@kernel
def _encode(
    numbers: Int32s,
    line_starts: Int64s,
    text: Bytes,
    word_starts: Int64s,
    word_ids: Int32s,
    id_starts: Int64s,
    limits: Float64s,
    edges: Int64s,
    piece_at: Int32s,
    scores: Float32s,
    unknown_id: int,
    best: Float32s,
    path: Int32s,
    last_piece: Int32s,
    last_start: Int32s,
    out: Int32s,
    out_starts: Int64s,
) -> None:
    size = 0
    for line in range(len(line_starts) - 1):
        score = np.float32(0)
        for place in range(line_starts[line], line_starts[line + 1]):
            number = numbers[place]
            if abs(score) < limits[number]:
                for at in range(id_starts[number], id_starts[number + 1]):
                    out[size], size, score = word_ids[at], size + 1, score + scores[word_ids[at]]
                continue
            best[0], end, count = score, word_starts[number + 1] - word_starts[number] - 1, 0
            word = text[word_starts[number] : word_starts[number] + end]
            _search(word, edges, piece_at, scores, unknown_id, best, last_piece, last_start)
            score = best[end]
            while end:
                path[count], count, end = last_piece[end], count + 1, last_start[end]
            for at in range(count - 1, -1, -1):
                # A run of unknown characters is one token.
                if path[at] != unknown_id or size == out_starts[line] or out[size - 1] != unknown_id:
                    out[size], size = path[at], size + 1
        out_starts[line + 1] = size
