"""Counting what becomes of a shard's characters. Only the lines that have <unk> are read again."""

from collections.abc import Sequence

import numpy as np

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.kernels import Int32s, Int64s
from pretrain_ops.recipes.xlnet.lines import EncodedLines, normalise
from pretrain_ops.recipes.xlnet.settings import EOD, UNK, Normalisation
from pretrain_ops.store.tally import NO_TOKENS, Tally
from pretrain_ops.tokenization.lost_text import count_text
from pretrain_ops.tokenization.sentencepiece_file import PieceType
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel


def count_documents(pieces: Sequence[Piece], first_lines: Int64s, lines: EncodedLines) -> Tally:
    """Count the characters and tokens, and drop each document that has no token."""
    # A document is a run of a file's lines that are not blank.
    is_edge = np.append(lines.blank, True) | np.append(True, lines.blank)
    is_edge[first_lines] = True
    edges = np.flatnonzero(is_edge)
    is_document = ~lines.blank[edges[:-1]]
    firsts, ends = edges[:-1][is_document], edges[1:][is_document]

    # An earlier shard counts a document that it began.
    tally = Tally(inputs=len(firsts) - any(piece.continues for piece in pieces[:1]))
    blanks = np.flatnonzero(lines.blank)
    wide = blanks[np.diff(lines.offsets)[blanks] > 1]
    in_blank_lines = len(blanks) + _characters_between(lines, wide, wide + 1)
    # The last line end of a document stands between documents, so it does not count.
    tally.text.characters = _characters_in(lines.text) - in_blank_lines - len(firsts)
    tally.text.tokens = int(np.diff(lines.ids.starts)[~lines.blank].sum())  # A blank line's <eod> is not text.
    is_tokenless = lines.ids.starts[firsts] == lines.ids.starts[ends]
    tally.text.dropped = _characters_between(lines, firsts[is_tokenless], ends[is_tokenless])
    for index in np.searchsorted(first_lines, firsts[is_tokenless], side="right").tolist():
        tally.drop(NO_TOKENS, pieces[index - 1].path)
    return tally


def _characters_in(text: bytes) -> int:
    codes, step = np.frombuffer(text, np.int8), 1 << 18
    # As signed numbers, the bytes that continue a character are those below -64.
    return sum(int(np.count_nonzero(codes[at : at + step] >= -64)) for at in range(0, len(codes), step))


def _characters_between(lines: EncodedLines, firsts: Int64s, ends: Int64s) -> int:
    """Count the characters in some runs of lines, without each run's last line end."""
    spans = zip(lines.offsets[firsts].tolist(), lines.offsets[ends].tolist(), strict=True)
    return sum(len(lines.text[start : end - 1].decode()) for start, end in spans)


def count_unknown(tally: Tally, lines: EncodedLines, model: SentencePieceModel, rules: Normalisation) -> None:
    places = np.flatnonzero(lines.ids.values == UNK)
    numbers = np.searchsorted(lines.ids.starts, places, side="right") - 1
    numbers = numbers[np.diff(numbers, prepend=-1) > 0]
    spans = zip(lines.offsets[numbers].tolist(), (lines.offsets[numbers + 1] - 1).tolist(), strict=True)
    texts = [lines.text[start:end].decode() for start, end in spans]
    found = Tally()
    count_text(found, [normalise(text, rules) for text in texts], model)
    tally.text.unknown += min(found.text.unknown, sum(map(len, texts)))  # NFKD makes some characters into several.
    tally.add_unknown_words(found.unknown_words)


def count_unknown_ids(tally: Tally, lines: EncodedLines) -> None:
    """A corpus of ids does not say what text an <unk> stood for, so each counts as a token of average length."""
    unknown = int(np.count_nonzero(lines.ids.values == UNK))
    tally.text.unknown += tally.text.characters * unknown // max(tally.text.tokens, 1)


def characters_of(tokens: Int32s, model: SentencePieceModel, from_raw_text: bool) -> int:
    """Count the known characters that these tokens stand for, with the blank before each word."""
    ids, counts = np.unique(tokens, return_counts=True)
    return sum(_width(each, model, from_raw_text) * n for each, n in zip(ids.tolist(), counts.tolist(), strict=True))


def _width(token: int, model: SentencePieceModel, from_raw_text: bool) -> int:
    if token in (UNK, EOD):
        return 0
    if not from_raw_text:
        return len(f" {token}")
    if model.piece_types[token] == PieceType.BYTE:
        return int(int(model.pieces[token][3:5], 16) & 0xC0 != 0x80)
    return len(model.pieces[token])
