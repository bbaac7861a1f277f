"""A shard's lines to ids, with each distinct word encoded once.

The library takes a line if float32 rounding could change the path of one of its words (see `unigram`). In the cache,
such a word's ids are followed by its tolerance, as a negative number.
"""

import functools

import numpy as np

from pretrain_ops.errors import InputError
from pretrain_ops.kernels import Flags, Int32s, Int64s, kernel
from pretrain_ops.recipes.xlnet.lines import EncodedLines, LineEncoder, normalise
from pretrain_ops.recipes.xlnet.settings import EOD, Normalisation
from pretrain_ops.tokenization.cuts import Cuts
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from pretrain_ops.tokenization.unigram import UnigramEncoder
from pretrain_ops.tokenization.word_cache import WORD_END, WordCache

BATCH_BYTES = 1 << 20  # So much stays in the processor's cache, and bounds the Python objects that the library makes.
_LARGEST_SCORE = 1 << 16  # The library takes any line with a larger score, so larger tolerances need not be stored.
_CUTS = Cuts(before_newline=True, after_newline=False, no_cut_after=np.zeros(1 << 16, np.bool_))
_ONE_WORD_A_LINE = bytes.maketrans(bytes([WORD_END]) + b"\n", b"\n ")


class TextEncoder:
    def __init__(self, model: SentencePieceModel, rules: Normalisation, lines: LineEncoder) -> None:
        self._rules, self._lines, self._vocab_size = rules, lines, model.vocab_size
        self._unigram = None
        self._weights = np.zeros(model.vocab_size, np.int32)
        """Each id adds at most this much to the size of a line's score."""
        if model.is_unigram_by_word:
            self._unigram = UnigramEncoder(model.processor, model.pieces, model.piece_types)
            self._weights = np.ceil(np.abs(self._unigram.scores).clip(max=_LARGEST_SCORE)).astype(np.int32)
        # The library scores a piece before its repair, so the repair's last id must weigh as much.
        for piece, ids in lines.repairs.items():
            self._weights[ids[-1]] = max(self._weights[ids[-1]], self._weights[piece])
        is_kept = np.ones(model.vocab_size, np.bool_)
        is_kept[list(lines.repairs)] = False
        kept = Ragged(np.flatnonzero(is_kept).astype(np.int32), np.append(0, np.cumsum(is_kept)))
        self._repairs = kept.filled(np.flatnonzero(~is_kept), Ragged.of(list(lines.repairs.values())))
        self._words = WordCache(_CUTS, self._encode_words)

    @functools.cached_property
    def _written_ids(self) -> WordCache:
        return WordCache(_CUTS, self._read_ids)

    def encode(self, text: bytes, from_raw_text: bool = True, use_eod: bool = False) -> EncodedLines:
        """Encode text that ends with a newline. With `use_eod`, each blank line gets that token."""
        # Each batch is finished while it is in the processor's cache. Pages that are never touched cost nothing.
        tokens, size, start = np.empty(len(text) // 2, np.int32), 0, 0
        offsets, id_starts, blanks = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)], [np.zeros(0, np.bool_)]
        while start < len(text):
            end = text.find(b"\n", start + BATCH_BYTES) + 1 or len(text)
            batch = memoryview(text)[start:end]
            starts = np.append(0, np.flatnonzero(np.frombuffer(batch, np.uint8) == ord("\n")) + 1)
            ids = (self._encode_lines if from_raw_text else self._read_lines)(batch, starts)
            blank = np.diff(ids.starts) == 0
            unsure = np.flatnonzero(blank & (np.diff(starts) > 1))
            blank[unsure] = [line.isspace() for line in _lines_at(unsure, batch, starts)]
            if use_eod:
                places = np.flatnonzero(blank)
                ids = ids.filled(places, Ragged(np.full(len(places), EOD, np.int32), np.arange(len(places) + 1)))
            if size + len(ids.values) > len(tokens):
                tokens, full = np.empty(2 * (size + len(ids.values)), np.int32), tokens
                tokens[:size] = full[:size]
            tokens[size : size + len(ids.values)] = ids.values
            offsets.append(starts[1:] + start)
            id_starts.append(ids.starts[1:] + size)
            blanks.append(blank)
            start, size = end, size + len(ids.values)
        joined = Ragged(tokens[:size], np.concatenate(id_starts))
        return EncodedLines(text, np.concatenate(offsets), joined, np.concatenate(blanks))

    def _encode_lines(self, text: memoryview, line_starts: Int64s) -> Ragged:
        ids, starts = self._words.encode_joined([text], line_starts)
        is_doubtful = np.empty(len(starts) - 1, np.bool_)
        _keep_sure_lines(ids, starts, self._weights, is_doubtful)
        doubtful = np.flatnonzero(is_doubtful)
        by_library = Ragged.of(self._lines.encode(_lines_at(doubtful, text, line_starts)))
        return Ragged(ids[: starts[-1]], starts).filled(doubtful, by_library)

    def _encode_words(self, words: bytes, starts: Int64s) -> Ragged:
        if not self._unigram:
            return Ragged(np.full(len(starts) - 1, -1, np.int32), np.arange(len(starts)))
        plain = "\n".join(map(" ".join, map(str.split, _separate(words))))
        encoded = self._unigram.encode(normalise(plain, self._rules))
        ids, id_starts = encoded.ids.expanded(self._repairs)
        is_close = encoded.tolerances < _LARGEST_SCORE
        tolerances = encoded.tolerances[is_close].clip(min=0).astype(np.int32)
        marked = np.insert(ids, id_starts[1:][is_close], ~tolerances)
        return Ragged(marked, id_starts + np.append(0, np.cumsum(is_close)))

    def _read_lines(self, text: memoryview, line_starts: Int64s) -> Ragged:
        return self._written_ids.encode_joined([text], line_starts)

    def _read_ids(self, words: bytes, starts: Int64s) -> Ragged:
        return Ragged.of([list(map(self._read_id, word.split())) for word in _separate(words)])

    def _read_id(self, word: str) -> int:
        if not (word.isdecimal() and len(word) < 20 and int(word) < self._vocab_size):
            raise InputError(
                f"from_raw_text is false, but the corpus holds {word[:40]!r}, which is not a token id below "
                f"{self._vocab_size}. Correct the corpus, or set recipe.from_raw_text to true if it is text."
            )
        return int(word)


def _separate(words: bytes) -> list[str]:
    return words.translate(_ONE_WORD_A_LINE).decode().split("\n")[:-1]


def _lines_at(numbers: Int64s, text: memoryview, starts: Int64s) -> list[str]:
    spans = zip(starts[numbers].tolist(), starts[numbers + 1].tolist(), strict=True)
    return [str(text[start:end], "utf-8") for start, end in spans]


@kernel
def _keep_sure_lines(ids: Int32s, starts: Int64s, weights: Int32s, is_doubtful: Flags) -> None:
    """Take the tolerances out of `ids`, and empty each line whose score may exceed one of them."""
    end = kept = 0
    for line in range(len(is_doubtful)):
        start, end, score, doubtful = end, starts[line + 1], 1, False
        for at in range(start, end):
            token = ids[np.uint64(at)]
            if token < 0:
                doubtful |= score > ~token
            else:
                ids[np.uint64(kept)], kept, score = token, kept + 1, score + weights[np.uint32(token)]
        is_doubtful[line] = doubtful or score > _LARGEST_SCORE
        starts[line + 1] = kept = starts[line] if is_doubtful[line] else kept
