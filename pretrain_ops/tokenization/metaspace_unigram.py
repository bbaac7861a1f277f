"""A `tokenizer.json`'s unigram model in a kernel, for text that is split at blanks, as T5's is.

The search has the library's arithmetic and order, since those decide between paths of equal score. The library takes
every word that its normaliser would change, or that has an unknown character.
"""

import re

import msgspec
import numpy as np

from pretrain_ops.kernels import Buffer, Bytes, Flags, Float64s, Int32s, Int64s, helper, kernel
from pretrain_ops.tokenization.kernel_tables import LONGEST_PIECE, TokenTable, find_token
from pretrain_ops.tokenization.new_words import Library, NewWordEncoder, words_at
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.sentencepiece_file import WORD_START
from pretrain_ops.tokenization.word_cache import WORD_END

_SPACE, _NEWLINE = b" \n"
_START_BYTES = len(WORD_START.encode())
_DIVIDES_A_WORD = re.compile(rf"[^\S ]|{WORD_START}")


class _Model(msgspec.Struct):
    vocab: list[tuple[str, float]]
    unk_id: int | None


class _File(msgspec.Struct):
    model: _Model


class MetaspaceUnigram(NewWordEncoder):
    """`file` is as the library writes it, since the scores that it has read may differ in their last bit."""

    def __init__(self, file: str, library: Library) -> None:
        super().__init__(library)
        model = msgspec.json.decode(file, type=_File).model
        pieces = [piece.encode() for piece, _ in model.vocab]
        self._pieces = TokenTable.of(np.frombuffer(bytearray().join(pieces), np.uint8), list(map(len, pieces)))
        self._scores = np.array([score for _, score in model.vocab], np.float64)
        self._longest, self._unknown_id = max(map(len, pieces)), -1 if model.unk_id is None else model.unk_id
        self._is_ordinary = np.ones(256, np.bool_)
        self._is_ordinary[:128] = [code > _SPACE and library.normalised(chr(code)) == chr(code) for code in range(128)]

    def _encode_ordinary(self, words: bytes, starts: Int64s, for_library: Flags) -> Ragged:
        text = np.frombuffer(words, np.uint8)
        wide = np.flatnonzero(np.logical_or.reduceat((text >= 0x80) & (text != WORD_END), starts[:-1]))
        spaced = (word.replace("\n", " ") for word in words_at(wide, words, starts))
        changed = [bool(_DIVIDES_A_WORD.search(word)) or self._library.normalised(word) != word for word in spaced]
        for_library[wide] |= np.array(changed, np.bool_)

        ids, id_starts = np.empty(len(words), np.int32), np.zeros(len(starts), np.int64)
        piece = np.frombuffer(bytearray(WORD_START.encode().ljust(LONGEST_PIECE)), np.uint8)
        paths = np.empty(LONGEST_PIECE + 1, np.float64), np.empty(LONGEST_PIECE + 1, np.int32)
        model = self._is_ordinary, *self._pieces, self._scores, self._longest, self._unknown_id
        _encode(text, starts, *model, piece, *paths, for_library, ids, id_starts)
        return Ragged(ids[: id_starts[-1]], id_starts)


@helper
def _search(
    piece: Buffer,
    places: Int64s,
    token_text: Buffer,
    token_starts: Int64s,
    scores: Float64s,
    longest: int,
    unknown_id: int,
    best: Float64s,
    last_token: Int32s,
) -> bool:
    """Fill in the best path to each character's end, and tell whether every character is known."""
    best[0] = 0
    for end in range(len(piece) + 1):
        last_token[end] = -1
    for start in range(len(piece)):
        if piece[start] & 0xC0 == 0x80:
            continue
        is_known = False
        for end in range(start + 1, min(start + longest, len(piece)) + 1):
            if end < len(piece) and piece[end] & 0xC0 == 0x80:
                continue
            token = find_token(piece[start:end], places, token_text, token_starts)
            if token < 0 and is_known:
                continue
            if token < 0 or token == unknown_id:
                return False
            is_known, score = True, scores[token] + best[start]
            if last_token[end] < 0 or score > best[end]:
                best[end], last_token[end] = score, token
        if not is_known:
            return False
    return True


@kernel
def _encode(
    text: Bytes,
    starts: Int64s,
    is_ordinary: Flags,
    places: Int64s,
    token_text: Buffer,
    token_starts: Int64s,
    scores: Float64s,
    longest: int,
    unknown_id: int,
    piece: Buffer,
    best: Float64s,
    last_token: Int32s,
    for_library: Flags,
    ids: Int32s,
    id_starts: Int64s,
) -> None:
    """`piece` starts with `WORD_START`, and each run of visible characters is put after that."""
    for word in range(len(starts) - 1):
        size, end = id_starts[word], _START_BYTES
        for byte in text[starts[word] : starts[word + 1]]:
            if for_library[word]:
                break
            if byte not in (_SPACE, _NEWLINE, WORD_END):
                piece[end], end = byte, end + 1
                for_library[word] = end == len(piece) or not is_ordinary[byte]
            elif end > _START_BYTES:
                found = _search(
                    piece[:end], places, token_text, token_starts, scores, longest, unknown_id, best, last_token
                )
                first, for_library[word] = size, not found
                while found and end:
                    token = last_token[end]
                    ids[size], size, end = token, size + 1, end - (token_starts[token + 1] - token_starts[token])
                for at in range((size - first) // 2):
                    ids[first + at], ids[size - 1 - at] = ids[size - 1 - at], ids[first + at]
                end = _START_BYTES
        id_starts[word + 1] = id_starts[word] if for_library[word] else size
