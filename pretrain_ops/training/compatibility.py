"""Checks of a model against the data. On a GPU an id beyond an embedding may raise no error, and read as zeros."""

import logging
import re
from collections.abc import Iterable, Iterator

from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.published import PublishedModel

logger = logging.getLogger(__name__)

_SPARE_ENTRY = re.compile(r"\[unused\d+\]")


def check_fit(
    name: str, weights: PublishedModel | None, vocab_size: int, data: TrainingData, mismatches: Iterable[str]
) -> None:
    """Raise one error that lists every mismatch. `weights` is the published model to start from, if any."""
    problems = [*mismatches, *(_tokenizer_mismatches(weights, data) if weights else ())]
    if vocab_size < data.vocab_size:
        fix = f"Set tokenizer.path to {weights.place}" if weights else "Remove training.config.vocab_size"
        problems.insert(
            0, f"its vocabulary has {vocab_size:,} entries, but the records' has {data.vocab_size:,}. {fix}"
        )
    if problems:
        listed = "".join(f"\n  - {problem}." for problem in problems)
        raise InputError(f"training.model: {name} does not fit this build:{listed}")


def _tokenizer_mismatches(published: PublishedModel, data: TrainingData) -> Iterator[str]:
    if data.tokenizer is None:
        return
    ours = load_stored(data.tokenizer_path, data.tokenizer.key)
    if (theirs := published.tokenizer(ours.kind)) is None:
        logger.warning("%s has no tokenizer, so its token ids cannot be checked against the records.", published.place)
        return
    if changed := _changed_entries(ours, theirs):
        yield (
            f"it was trained with another tokenizer, which differs in {plural(len(changed), 'id')}, such as "
            f"{changed[0]}. Set tokenizer.path to {published.place}"
        )
    lowers = (published.json("tokenizer_config.json") or {}).get("do_lower_case")
    if lowers is None and (is_cased := getattr(theirs, "is_cased", None)) in (True, False):
        lowers = not is_cased
    if data.is_lower_cased and getattr(theirs, "needs_lower_case", False):
        return
    if None not in (lowers, data.is_lower_cased) and lowers != data.is_lower_cased:
        words = {True: "lower-cased", False: "cased"}
        fix = f"Set recipe.{data.casing_key} to {str(lowers).lower()}"
        yield f"it was trained on {words[bool(lowers)]} text, but the records are {words[not lowers]}. {fix}"


def _changed_entries(ours: Tokenizer, theirs: Tokenizer) -> list[str]:
    """Describe the ids whose tokens differ. Renamed `[unused]` entries, and ids that the model lacks, are fine."""
    their_tokens = {index: token for token, index in theirs.ids_by_token().items()}
    return [
        f"{index}, which is {token!r} in the records and {their_tokens[index]!r} in the model"
        for token, index in sorted(ours.ids_by_token().items(), key=lambda entry: entry[1])
        if their_tokens.get(index, token) != token
        and not any(map(_SPARE_ENTRY.fullmatch, (token, their_tokens[index])))
    ]
