"""Train a byte-level BPE that splits text as GPT-2's does. It has a token for each byte, so it loses no character."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pretrain_ops.errors import InputError

if TYPE_CHECKING:
    import tokenizers

BYTES = 256
# A word's cost in training grows faster than its length, and a script without blanks has very long ones.
_PASSAGE = re.compile(r"(?s).{0,999}\S(?=\s)|.{1,1000}")


class SpecialTokens(NamedTuple):
    """The special tokens of a new vocabulary."""

    first: list[str]
    """These get the lowest ids."""
    last: list[str]
    """These get the highest ids."""
    before: str | None
    """The tokenizer puts this before a text."""
    after: str | None

    @classmethod
    def of(
        cls,
        first: Iterable[str | None],
        last: Iterable[str | None] = (),
        before: str | None = None,
        after: str | None = None,
    ) -> Self:
        lowest = list(dict.fromkeys(filter(None, first)))
        return cls(lowest, [token for token in last if token and token not in lowest], before, after)


def train_byte_bpe(lines: Iterable[str], vocab_size: int, special: SpecialTokens) -> bytes:
    """Return a tokenizer.json. It has fewer than `vocab_size` tokens if the text has no more pairs to merge."""
    import tokenizers
    from tokenizers import decoders, pre_tokenizers, processors

    if vocab_size < (least := BYTES + len(special.first) + len(special.last)):
        raise InputError(
            f"tokenizer.train.vocab_size is {vocab_size}, but the {BYTES} bytes and the special tokens alone need "
            f"{least}. Raise it."
        )
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Workers are forked later, which its threads would not survive.
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size - len(special.last),
        special_tokens=special.first,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    # The lines are joined again, so that a line end with the next line's indentation can become one token.
    tokenizer.train_from_iterator((match[0] for match in _PASSAGE.finditer("\n".join(lines))), trainer)
    # A mask stands for a word with its blank, as RoBERTa's does.
    tokenizer.add_special_tokens([tokenizers.AddedToken(each, lstrip=True, special=True) for each in special.last])
    if special.before or special.after:
        tokenizer.post_processor = framing_processor(tokenizer, special.before, special.after)
    else:
        tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    return str(tokenizer.to_str()).encode()


def framing_processor(tokenizer: tokenizers.Tokenizer, before: str | None, after: str | None) -> Any:
    """Return a post-processor that puts these tokens around a text, and the second one after each text of a pair."""
    from tokenizers import processors

    tokens = {name: token for name, token in (("start", before), ("end", after)) if token}
    start, end = ["start"] * bool(before), ["end"] * bool(after)
    return processors.TemplateProcessing(
        single=[*start, "$A", *end],
        pair=[*start, "$A", *end, "$B", *end],
        special_tokens=[
            {"id": name, "ids": [tokenizer.token_to_id(token)], "tokens": [token]} for name, token in tokens.items()
        ],
    )
