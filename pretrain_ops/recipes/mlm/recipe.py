"""Full rows for masked language modelling, behind the recipe interface.

With seq_len 6, the documents `a b` and `c d e` give:

    input_ids       <s> a b </s> c </s> | <s> d e </s> <pad> <pad>
    attention_mask  1   1 1 1    1 1    | 1   1 1 1    0     0
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, RowChecker, SpecialIds
from pretrain_ops.recipes.framed import AUTO, Shard, id_of_named, special_or
from pretrain_ops.recipes.noised import NO_TARGET, NoisedRecipe
from pretrain_ops.recipes.protocols import Noise
from pretrain_ops.recipes.view import Text, View
from pretrain_ops.records.schema import Feature, Rows, Schema
from pretrain_ops.settings import Integer, Number
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.boundaries import token_for
from pretrain_ops.tokenization.byte_bpe_training import SpecialTokens

if TYPE_CHECKING:
    from pretrain_ops.recipes.origins import Origins
    from pretrain_ops.recipes.packed.framing import DocumentEncoder
    from pretrain_ops.records.record import Record


class MlmRecipe(NoisedRecipe):
    kind: Literal["mlm"] = "mlm"
    bos_token: str | None = Field(
        AUTO, description="Opens each row. `auto` is what the tokenizer puts first, and null is none."
    )
    eos_token: str | None = Field(
        None, description="Stands between documents, and closes each row. By default the model's own."
    )
    mask_token: str | None = Field(None, description="Stands for a masked token. By default the model's own.")
    seq_len: Integer = Field(512, ge=4, le=1 << 22, description="Tokens in a record, with its start and end tokens.")
    mask_prob: Number = Field(0.15, gt=0, le=1, description="The share of a row's tokens that are targets.")
    whole_word: bool = Field(False, description="Mask all of a word's tokens together.")

    output_version = 1
    advice = {  # noqa: RUF012
        "max_seq_length": "mlm calls it seq_len",
        "masked_lm_prob": "mlm calls it mask_prob",
        "mlm_probability": "mlm calls it mask_prob",
        "do_whole_word_mask": "mlm calls it whole_word",
        "dupe_factor": "mlm needs none, since each epoch is masked anew. Remove it",
    }

    def implied_settings(self, tokenizer: Tokenizer, corpus: Mapping[str, Any]) -> dict[str, Any]:
        mask_token = self.mask_token or token_for("mask", tokenizer)
        if not mask_token:
            raise InputError(
                f"{tokenizer.origin} has no <mask> or [MASK], which mlm needs. Name its mask token in "
                "recipe.mask_token, use a tokenizer such as hf:FacebookAI/roberta-base, or train one with "
                "`tokenizer: {train: {kind: byte_bpe}}`."
            )
        return super().implied_settings(tokenizer, corpus) | ({} if self.mask_token else {"mask_token": mask_token})

    def check_tokenizer(self, tokenizer: Tokenizer) -> SpecialIds:
        """Besides those with a role, every other special token is listed by its spelling, so that none is masked."""
        ids, mask = super().check_tokenizer(tokenizer), str(self.mask_token)
        mask_id = id_of_named("mask", mask, tokenizer)
        if mask_id in ids.values() or not (mask in tokenizer.special_tokens or special_or(mask, None)):
            raise InputError(
                f"recipe.mask_token: {mask!r} also occurs in the records, so a model could not tell it from a mask. "
                "Name a special token that has no other use."
            )
        ids = {**ids, "mask": mask_id}
        return {**{token: each for token, each in tokenizer.special_tokens.items() if each not in ids.values()}, **ids}

    def byte_bpe_tokens(self) -> SpecialTokens:
        """Give a trained tokenizer's special tokens RoBERTa's ids, so that its default config fits."""
        start, end = self.bos_token and special_or(self.bos_token, "<s>"), special_or(self.eos_token, "</s>")
        first = [start or "<s>", special_or(self.pad_token, "<pad>"), end, "<unk>"]
        return SpecialTokens.of(first, [special_or(self.mask_token, "<mask>")], start, end)

    def features(self, vocab_size: int) -> Schema:
        flags = ["attention_mask", *["word_starts"] * self.whole_word]
        return (Feature("input_ids", self.seq_len, vocab_size), *(Feature(name, self.seq_len, 2) for name in flags))

    def output_settings(self) -> dict[str, Any]:
        return self.model_dump(include={"kind", "seq_len", "whole_word"})  # The special tokens' ids are in the key.

    def noise_settings(self) -> dict[str, Any]:
        return {"mask_prob": self.mask_prob}

    def noise(self, vocab_size: int, special_ids: SpecialIds) -> Noise:
        from pretrain_ops.recipes.mlm.masking import Masking

        return Masking(self.seq_len, self.mask_prob, vocab_size, special_ids)

    def _noise_tokens(self, tokenizer: Tokenizer) -> list[str]:
        return [str(self.mask_token)]

    def _encoder(self, tokenizer: Tokenizer) -> DocumentEncoder:
        return self._encoder_with(tokenizer, start=None, parse=False)

    def prepare(
        self, pieces: Sequence[Piece], tokenizer: Tokenizer, special_ids: SpecialIds
    ) -> tuple[Shard, SpecialIds]:
        return super().prepare(pieces, tokenizer, special_ids), special_ids

    def make_rows(
        self, prepared: tuple[Shard, SpecialIds], part: Part, tally: Tally, origins: Origins
    ) -> Iterator[Rows]:
        from pretrain_ops.recipes.mlm.words import word_starts
        from pretrain_ops.recipes.packed.packing import encoded_shard
        from pretrain_ops.recipes.text_rows import text_tables

        (shard, ids), length = prepared, self.seq_len
        tokens, ends = encoded_shard(*shard, tally, origins)
        if len(tokens) - 1 in ends[-1:]:
            tokens = tokens[:-1]  # The last row's own end token closes the last document.
        before = [ids["bos"]] if "bos" in ids else []
        origins.cut_into_rows(len(tokens), length - len(before) - 1)
        for table in text_tables(tokens, length, ids["pad"], before, [ids["eos"]], features=2 + self.whole_word):
            if self.whole_word:
                starts = word_starts(shard.encoder.tokenizer).of(table[:, :length])
                table[:, 2 * length :] = starts & table[:, length : 2 * length]
            yield Rows(table)

    def row_checker(self, special_ids: SpecialIds, in_order: bool = True) -> RowChecker:
        from pretrain_ops.recipes.text_rows import TextRowChecker

        return TextRowChecker(self.seq_len, special_ids, [special_ids["mask"]], is_framed=True, in_order=in_order)

    def view_with_noise(self, record: Record, vocab_size: int, special_ids: SpecialIds) -> View:
        drawn, size = self._one_draw(record, vocab_size, special_ids), sum(record["attention_mask"])
        return View(
            ids=drawn["input_ids"][:size].tolist(),
            parts=[Text("text", range(size))],
            targets={place: label for place, label in enumerate(drawn["labels"][:size].tolist()) if label != NO_TARGET},
            padding=self.seq_len - size,
        )


RECIPE = MlmRecipe
