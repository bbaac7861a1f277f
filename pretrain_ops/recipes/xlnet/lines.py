"""XLNet's rules for turning one line into ids, with the SentencePiece library."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING, NamedTuple

from pretrain_ops.recipes.xlnet.settings import CONTROLS, UNK, Normalisation
from pretrain_ops.tokenization.sentencepiece_file import WORD_START
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

if TYPE_CHECKING:
    from pretrain_ops.kernels import Flags, Int64s
    from pretrain_ops.tokenization.ragged import Ragged

_ASCII = bytes(range(128))


class EncodedLines(NamedTuple):
    text: bytes
    offsets: Int64s
    """Where each line starts in the text, and where the last ends."""
    ids: Ragged
    blank: Flags


def normalise(text: str, rules: Normalisation) -> str:
    """No rule looks past a blank, so this may be given a line, a word, or many of either."""
    text = text.replace("``", '"').replace("''", '"')
    if not rules.keep_accents and not text.isascii():
        text = unicodedata.normalize("NFKD", text)
        if marks := "".join(sorted(filter(unicodedata.combining, set(text.encode().translate(None, _ASCII).decode())))):
            text = re.sub(f"[{marks}]+", "", text)
    return text.lower() if rules.uncased else text


class LineEncoder:
    def __init__(self, model: SentencePieceModel, rules: Normalisation) -> None:
        self._processor, self._rules = model.processor, rules
        with_comma = ((index, piece) for index, piece in enumerate(model.pieces) if "," in piece)
        self.repairs = {index: self._ids(self._repaired(piece)) for index, piece in with_comma if _needs_repair(piece)}
        """The ids that replace each piece like `▁2000,`."""
        self._replaced = {UNK, *self.repairs}

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        texts = [normalise(" ".join(line.split()), self._rules) for line in lines]
        encoded: list[list[int]] = self._processor.Encode(texts, num_threads=1)
        # An unknown run is repaired and looked up by its text, like any piece.
        with_unknown = [text for text, ids in zip(texts, encoded, strict=True) if UNK in ids]
        spellings = iter(self._processor.EncodeAsPieces(with_unknown, num_threads=1) if with_unknown else ())
        for ids in filterfalse(self._replaced.isdisjoint, encoded):
            pieces = next(spellings) if UNK in ids else []
            for at in [at for at, token in enumerate(ids) if token in self._replaced][::-1]:
                ids[at : at + 1] = self._ids(self._repaired(pieces[at])) if ids[at] == UNK else self.repairs[ids[at]]
        return encoded

    def _repaired(self, piece: str) -> list[str]:
        if not _needs_repair(piece):
            return [piece]
        pieces: list[str] = self._processor.EncodeAsPieces(piece[:-1].replace(WORD_START, ""))
        if not piece.startswith(WORD_START) and pieces[0].startswith(WORD_START):
            pieces[:1] = [pieces[0][1:]] if pieces[0][1:] else []
        return [*pieces, ","]

    def _ids(self, pieces: list[str]) -> list[int]:
        # A run of unknown characters may spell <s>, and looking that up would find the control token.
        return [UNK if piece in CONTROLS else self._processor.PieceToId(piece) for piece in pieces]


def _needs_repair(piece: str) -> bool:
    return piece.endswith(",") and piece[-2:-1].isdigit()
