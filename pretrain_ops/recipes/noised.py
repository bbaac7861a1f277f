"""The base of the recipes that store plain rows of text, and leave the noise to the readers."""

from __future__ import annotations

import functools
import zlib
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field

from pretrain_ops.recipes.base import RowChecker, SpecialIds
from pretrain_ops.recipes.framed import EncodesDocuments, id_of_named, special_or
from pretrain_ops.recipes.protocols import ChecksRowOrder, DrawsNoise
from pretrain_ops.recipes.view import Text, View
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.boundaries import token_for

if TYPE_CHECKING:
    from pretrain_ops.recipes.packed.framing import DocumentEncoder
    from pretrain_ops.records.batches import Batch
    from pretrain_ops.records.record import Record

NO_TARGET = -100
"""PyTorch's and `transformers`' losses ignore this label."""


class NoisedRecipe(EncodesDocuments, DrawsNoise, ChecksRowOrder):
    pad_token: str | None = Field(
        None, description="Fills a short row. By default the model's own, or else the end token."
    )

    def implied_settings(self, tokenizer: Tokenizer, corpus: Mapping[str, Any]) -> dict[str, Any]:
        implied = super().implied_settings(tokenizer, corpus)
        if self.pad_token is None:
            implied["pad_token"] = token_for("pad", tokenizer) or implied.get("eos_token", self.eos_token)
        return implied

    def check_tokenizer(self, tokenizer: Tokenizer) -> SpecialIds:
        return {**super().check_tokenizer(tokenizer), "pad": id_of_named("pad", str(self.pad_token), tokenizer)}

    @abstractmethod
    def row_checker(self, special_ids: SpecialIds, in_order: bool = True) -> RowChecker: ...

    def shuffled_row_checker(self, special_ids: SpecialIds) -> RowChecker:
        return self.row_checker(special_ids, in_order=False)

    @abstractmethod
    def _noise_tokens(self, tokenizer: Tokenizer) -> list[str]:
        """Return the tokens that the readers put in place of text: the mask token, or the sentinels."""

    def _encoder_with(self, tokenizer: Tokenizer, start: str | None, parse: bool) -> DocumentEncoder:
        named = (special_or(token, None) for token in (self.bos_token, self.eos_token, self.pad_token))
        controls = frozenset(filter(None, [*named, *self._noise_tokens(tokenizer)]))
        return super()._encoder_with(_keeping_out(tokenizer, controls), start, parse)

    def view(self, record: Record, vocab_size: int) -> View:
        size = sum(record["attention_mask"])
        padding = len(record["attention_mask"]) - size
        return View(ids=record["input_ids"][:size], parts=[Text("text", range(size))], padding=padding)

    def _one_draw(self, record: Record, vocab_size: int, special_ids: SpecialIds) -> Batch:
        """Return one record with noise to show. That depends on the record alone, so it is always shown the same."""
        import numpy as np

        batch = {feature.name: np.array([record[feature.name]], np.int64) for feature in self.features(vocab_size)}
        key = np.array([zlib.crc32(batch["input_ids"].tobytes())], np.int64)
        return {name: rows[0] for name, rows in self.noise(vocab_size, special_ids).apply(batch, key).items()}


@functools.lru_cache(maxsize=2)
def _keeping_out(tokenizer: Tokenizer, controls: frozenset[str]) -> Tokenizer:
    """Some models hold such tokens as ordinary pieces, which text that spells one would give."""
    return tokenizer.with_controls(controls, parse=False)
