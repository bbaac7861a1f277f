"""Whether text is lower-cased and stripped of its marks before it is looked up in a WordPiece vocabulary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary


class Casing(NamedTuple):
    """The fields have the names of the recipes' settings."""

    do_lower_case: bool
    strip_accents: bool


def casing_for_training(do_lower_case: bool | None, strip_accents: bool | None) -> Casing:
    """Fill in what a spec leaves open for a vocabulary that we train.

    Marks are kept, because in Hindi, Thai, Vietnamese and many other languages they tell words apart.
    """
    return Casing(do_lower_case is not False, bool(strip_accents))


def choose_casing(
    vocabulary: WordPieceVocabulary, do_lower_case: bool | None = None, strip_accents: bool | None = None
) -> Casing:
    """Fill in what a spec leaves open from the vocabulary's tokenizer_config.json, or else from its pieces."""
    if vocabulary.is_trained_here:
        return casing_for_training(do_lower_case, strip_accents)
    if do_lower_case is None:
        config = vocabulary.file_beside("tokenizer_config.json")
        declared = {key: value for key, value in config.items() if isinstance(value, bool)}
        do_lower_case = vocabulary.needs_lower_case or declared.get("do_lower_case", not vocabulary.is_cased)
        strips = declared.get("strip_accents", do_lower_case and not vocabulary.has_marks)
    else:
        strips = do_lower_case  # As the flag of BERT's script does, so that such a spec gives the script's records.
    return Casing(do_lower_case, strips if strip_accents is None else strip_accents)


def casing_conflicts(vocabulary: WordPieceVocabulary, casing: Casing) -> Iterator[str]:
    """Describe how a casing that was asked for would leave a part of the vocabulary untrained."""
    if casing.do_lower_case and vocabulary.is_cased:
        yield (
            f"recipe.do_lower_case is true, so text is lower-cased, but {vocabulary.origin} is a cased vocabulary: "
            "its entries with capitals would never be trained. Set `do_lower_case: false`."
        )
    elif not casing.do_lower_case and vocabulary.is_cased is False and not vocabulary.is_trained_here:
        yield (
            f"recipe.do_lower_case is false, but {vocabulary.origin} is a lower-cased vocabulary: every word with a "
            "capital would become [UNK]. Set `do_lower_case: true`."
        )
    elif casing.strip_accents and vocabulary.has_marks:
        yield (
            f"Accents are stripped from the text, but {vocabulary.origin} has entries with accents, vowel signs or "
            "Hangul syllables, which would never be trained. Set `strip_accents: false` under recipe."
        )
