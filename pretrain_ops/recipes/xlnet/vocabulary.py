"""What XLNet needs of a SentencePiece model."""

from __future__ import annotations

import logging
import unicodedata
from itertools import filterfalse
from typing import TYPE_CHECKING

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.xlnet.settings import SYMBOLS, Normalisation

if TYPE_CHECKING:
    from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

logger = logging.getLogger(__name__)

TRAINING_OPTIONS = {
    "model_type": "unigram",
    "control_symbols": list(SYMBOLS[3:8]),
    "user_defined_symbols": [SYMBOLS[8], ".", "(", ")", '"', "-", "\N{EN DASH}", "£", "€"],
}


# A vocabulary that was trained on stripped text has no piece with a mark, and one for English may have a stray few.
_LEAST_SHARE_WITH_MARKS = 1 / 1000


def normalisation_of(model: SentencePieceModel) -> Normalisation:
    """Tell from its pieces how the text that it was trained on had been normalised."""
    if (is_cased := model.is_cased()) is None:
        # With few letters to go by, lower-casing is right if it loses nothing that the vocabulary can tell apart.
        is_cased = any(piece != piece.lower() for piece in model.pieces if not piece.startswith("<"))
    others = [piece for piece in model.pieces if not piece.lstrip("\u2581").isascii()]
    stripped = ["".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", each))) for each in others]
    # The model's own rules may undo NFKD, as they do for Korean.
    changed = sum(a != b and model.normalised(a) != model.normalised(b) for a, b in zip(others, stripped, strict=True))
    return Normalisation(uncased=not is_cased, keep_accents=changed > _LEAST_SHARE_WITH_MARKS * model.vocab_size)


def check_symbols(model: SentencePieceModel) -> None:
    faults = [
        f"{symbol} has id {model.pieces.index(symbol)}, not {index}"
        if symbol in model.pieces
        else f"{symbol} is missing (it must be id {index})"
        for index, symbol in enumerate(SYMBOLS)
        if model.pieces[index : index + 1] != [symbol]
    ]
    if faults:
        raise InputError(
            f"{model.origin} does not have XLNet's special symbols in place: {'; '.join(faults)}. "
            "Use `tokenizer: {train: {vocab_size: 32000}}`, or train it with "
            f"--control_symbols='{','.join(SYMBOLS[3:8])}' and with {SYMBOLS[8]} as the first user-defined symbol."
        )


def warn_of_casing(model: SentencePieceModel, uncased: bool) -> None:
    if model.is_cased() != uncased:
        return
    if uncased:
        logger.warning(
            "recipe.uncased is true, so text is lower-cased, but %s is a cased vocabulary: its pieces with capitals "
            "would never be trained. Set `uncased: false`.",
            model.origin,
        )
    else:
        logger.warning(
            "recipe.uncased is false, but %s is a lower-cased vocabulary: every capital would become <unk>. "
            "Set `uncased: true`.",
            model.origin,
        )
