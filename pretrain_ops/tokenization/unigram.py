"""SentencePiece's unigram encoding, a distinct word at a time, which is several times as fast as by lines.

The library adds up scores in float32 from the start of the line. When a word's two best paths score almost alike,
rounding, and so the words before it, decide between them. Each word therefore comes with a tolerance: how large the
line's score may be before rounding could change its path. Lines that exceed one are left to the library.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sentencepiece import SentencePieceProcessor

from pretrain_ops.kernels import Bytes, Float32s, Float64s, Int32s, Int64s, inline, kernel
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.sentencepiece_file import WORD_START, PieceType

# Twice the most that one float32 addition on each of two paths can move them apart, relative to the sum's size.
_ROUNDING = 2.0**-22
_NEVER = -1.0
_NEWLINE = 0x0A


class EncodedWords(NamedTuple):
    ids: Ragged
    weights: Float64s
    """What each word adds to the size of a line's score."""
    tolerances: Float64s
    text: Bytes
    """The words as the model normalises them, each followed by a newline."""


class UnigramEncoder:
    """Encodes words for a model that `is_unigram_by_word`."""

    def __init__(self, processor: SentencePieceProcessor, pieces: Sequence[str], piece_types: Sequence[int]) -> None:
        self._processor = processor
        self.scores = np.array(processor.GetScore(list(range(len(pieces)))), np.float32)
        spelt = list(map(str.encode, pieces))
        for index in np.flatnonzero(np.array(piece_types) != PieceType.NORMAL).tolist():
            if piece_types[index] == PieceType.USER_DEFINED:
                self.scores[index] = 0.1 * (len(spelt[index]) - 1)
            else:
                spelt[index] = b""
        self._padded_scores = np.append(np.float32(-np.inf), self.scores)
        self._may_change = np.arange(256) != _NEWLINE
        for code in range(0x21, 0x7F):
            self._may_change[code] = processor.Normalize(chr(code)) != WORD_START + chr(code)
        starts = np.cumsum([0, *map(len, spelt)], dtype=np.int64)
        content = np.frombuffer(b"".join(spelt), np.uint8)
        roomy, _ = _trie_of(content, starts, len(content))
        self.trie = _trie_of(content, starts, int(np.count_nonzero(roomy)))  # Fits in the processor's cache.

    def encode(self, words: str) -> EncodedWords:
        """Encode words that have a newline between them."""
        text = np.frombuffer(self._normalised(words).encode(), np.uint8)
        count = words.count("\n") + 1
        # These are sized for the worst case. Pages that are never touched cost nothing.
        ids, last_piece, last_start = (np.empty(len(text), np.int32) for _ in range(3))
        (edges, piece_at), paths = self.trie, (np.empty(len(text)), np.empty(len(text)), last_piece, last_start)
        starts, weights, tolerances = np.zeros(count + 1, np.int64), np.zeros(count), np.zeros(count)
        _best_paths(text, edges, piece_at, self._padded_scores, *paths, ids, starts, weights, tolerances)
        if WORD_START in words:  # The library trims this character from the end of a line only.
            tolerances[[WORD_START in word for word in words.split("\n")]] = _NEVER
        return EncodedWords(Ragged(ids[: starts[-1]], starts), weights, tolerances, text)

    def _normalised(self, words: str) -> str:
        """A call for each word would cost as much as finding its path, so plain ASCII is spared it."""
        content = np.frombuffer(f"{words}\n".encode(), np.uint8)
        ends = np.flatnonzero(content == _NEWLINE)
        is_odd = np.diff(ends, prepend=-1) == 1
        is_odd[np.searchsorted(ends, np.flatnonzero(self._may_change[content]))] = True
        separate = (WORD_START + words.replace("\n", f"\n{WORD_START}")).split("\n")
        for index in np.flatnonzero(is_odd).tolist():
            separate[index] = self._processor.Normalize(separate[index][1:])
        return "\n".join(separate) + "\n"


@inline
def character_bytes(first: int) -> int:
    return 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


@inline
def find_node(edges: Int64s, parent: int, byte: int) -> tuple[int, int]:
    """The trie is a hash table of edges, and a node is its edge's slot. Returns that slot, and the edge."""
    edge = (parent + 2) << 8 | byte
    slot = (edge * 0x2545F4914F6CDD1D >> 32) & (len(edges) - 1)
    while (edges[np.uint64(slot)] != 0) & (edges[np.uint64(slot)] != edge):
        slot = (slot + 1) & (len(edges) - 1)
    return slot, edge


def _trie_of(pieces: Bytes, starts: Int64s, most_nodes: int) -> tuple[Int64s, Int32s]:
    size = 1 << (most_nodes * 3 // 2 + 1).bit_length()
    edges, piece_at = np.zeros(size, np.int64), np.full(size, -1, np.int32)
    _fill_trie(pieces, starts, edges, piece_at)
    return edges, piece_at


@kernel
def _fill_trie(pieces: Bytes, starts: Int64s, edges: Int64s, piece_at: Int32s) -> None:
    for piece in range(len(starts) - 1):
        node = -1
        for at in range(starts[piece], starts[piece + 1]):
            node, edge = find_node(edges, node, pieces[at])
            edges[node] = edge
        if node >= 0:
            piece_at[node] = piece


@kernel
def _best_paths(
    text: Bytes,
    edges: Int64s,
    piece_at: Int32s,
    scores: Float32s,
    best: Float64s,
    second: Float64s,
    last_piece: Int32s,
    last_start: Int32s,
    ids: Int32s,
    id_starts: Int64s,
    weights: Float64s,
    tolerances: Float64s,
) -> None:
    """For each byte of a word, this keeps the two best scores, and the best path's last piece and where that starts."""
    word_start = id_count = 0
    for word in range(len(weights)):
        size = 0
        best[0], second[0] = 0.0, -np.inf
        while text[word_start + size] != _NEWLINE:
            size += 1
            best[size] = second[size] = -np.inf

        start = characters = 0
        known = True
        while start < size and known:
            next_start = start + character_bytes(text[word_start + start])
            known, node, best_before, second_before = False, -1, best[start], second[start]
            for end in range(start + 1, size + 1):
                node, _ = find_node(edges, node, text[np.uint64(word_start + end - 1)])
                if not edges[np.uint64(node)]:
                    break
                # The processor could not predict a branch here. So a node without a piece scores minus infinity, and a
                # path that is not the best is noted at place 0, which is never read.
                piece, at = piece_at[np.uint64(node)], np.uint64(end)
                known |= (end == next_start) & (piece >= 0)
                own, rival = scores[np.uint64(piece + 1)], best[at]
                score = best_before + own
                second[at], best[at] = max(second[at], min(rival, score), second_before + own), max(rival, score)
                noted = np.uint64(end * (score > rival))
                last_piece[noted], last_start[noted] = piece, start
            start, characters = next_start, characters + 1

        if known:
            first_id, end = id_count, size
            while end:
                id_count, end = id_count + 1, last_start[end]
            end = size
            for place in range(id_count - 1, first_id - 1, -1):
                ids[place], end = last_piece[end], last_start[end]
                weights[word] += abs(scores[ids[place] + 1])
        # How unknown characters merge, or fall back on bytes, is left to the library.
        tolerances[word] = (best[size] - second[size]) / (_ROUNDING * (characters + 1)) if known else _NEVER
        id_starts[word + 1] = id_count
        word_start += size + 1
