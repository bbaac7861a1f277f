"""Runs of text for span corruption, behind the recipe interface. Each document is followed by the end token."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, RowChecker, SpecialIds
from pretrain_ops.recipes.framed import Shard, special_or
from pretrain_ops.recipes.noised import NO_TARGET, NoisedRecipe
from pretrain_ops.recipes.protocols import Noise
from pretrain_ops.recipes.span_corruption.lengths import Lengths
from pretrain_ops.recipes.view import Text, View
from pretrain_ops.records.schema import Feature, Rows, Schema
from pretrain_ops.settings import Integer, Number
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.byte_bpe_training import SpecialTokens
from pretrain_ops.tokenization.sentencepiece_file import WORD_START

if TYPE_CHECKING:
    from pretrain_ops.recipes.origins import Origins
    from pretrain_ops.records.record import Record

SENTINEL = "<extra_id_{}>"
USUAL_SENTINELS = 100


class SpanCorruptionRecipe(NoisedRecipe):
    kind: Literal["span_corruption"] = "span_corruption"
    input_length: Integer = Field(512, ge=4, le=1 << 18, description="Tokens in the encoder's input, with sentinels.")
    noise_density: Number = Field(0.15, gt=0, le=0.9, description="The share of a record's tokens that are taken out.")
    mean_span_length: Number = Field(3.0, ge=1, le=1 << 18, description="Tokens in a span, on average.")

    output_version = 1
    advice = {  # noqa: RUF012
        **dict.fromkeys(("seq_len", "max_seq_length", "inputs_length"), "span_corruption calls it input_length"),
        "mean_noise_span_length": "span_corruption calls it mean_span_length",
        "mlm_probability": "span_corruption calls it noise_density",
    }

    @property
    def lengths(self) -> Lengths:
        """The lengths of a full record."""
        return Lengths.of_input(self.input_length, self.noise_density, self.mean_span_length)

    def implied_settings(self, tokenizer: Tokenizer, corpus: Mapping[str, Any]) -> dict[str, Any]:
        if not self._noise_tokens(tokenizer):
            raise InputError(
                f"{tokenizer.origin} has no sentinels such as {SENTINEL.format(0)}, which span_corruption needs. T5's "
                "are in its tokenizer.json and not in its spiece.model: use that file or hf:google-t5/t5-small, or "
                "train a tokenizer with `tokenizer: {train: {kind: byte_bpe}}`."
            )
        return super().implied_settings(tokenizer, corpus)

    def check_tokenizer(self, tokenizer: Tokenizer) -> SpecialIds:
        sentinels, spans = self._noise_tokens(tokenizer), self.lengths.spans
        if len(sentinels) < spans:
            raise InputError(
                f"recipe.input_length {self.input_length} gives {spans} spans, but {tokenizer.origin} has sentinels "
                f"for only {len(sentinels)}. Lower input_length or noise_density, or raise mean_span_length."
            )
        ids = {SENTINEL.format(number): tokenizer.token_id(token) or 0 for number, token in enumerate(sentinels)}
        return {**super().check_tokenizer(tokenizer), **ids}

    def _noise_tokens(self, tokenizer: Tokenizer) -> list[str]:
        """Return the tokenizer's sentinels in order. Those of mT5 start with a space."""
        prefix = WORD_START * (tokenizer.token_id(SENTINEL.format(0)) is None)
        spellings = (prefix + SENTINEL.format(number) for number in itertools.count())
        return list(itertools.takewhile(lambda token: tokenizer.token_id(token) is not None, spellings))

    def byte_bpe_tokens(self) -> SpecialTokens:
        """Give a trained tokenizer's special tokens T5's ids, so that its default config fits."""
        start, end = special_or(self.bos_token, None), special_or(self.eos_token, "</s>")
        sentinels = map(SENTINEL.format, reversed(range(max(USUAL_SENTINELS, self.lengths.spans))))
        return SpecialTokens.of([special_or(self.pad_token, "<pad>"), end, "<unk>", start], sentinels, start, end)

    def features(self, vocab_size: int) -> Schema:
        length = self.lengths.text
        return Feature("input_ids", length, vocab_size), Feature("attention_mask", length, 2)

    def output_settings(self) -> dict[str, Any]:
        return {"kind": self.kind, "length": self.lengths.text}  # The special tokens' ids are in the key.

    def noise_settings(self) -> dict[str, Any]:
        return self.model_dump(include={"input_length", "noise_density", "mean_span_length"})

    def noise(self, vocab_size: int, special_ids: SpecialIds) -> Noise:
        from pretrain_ops.recipes.span_corruption.corruption import Corruption, corrupted_features

        lengths, rates = self.lengths, (self.noise_density, self.mean_span_length)
        sentinel_ids = [special_ids[SENTINEL.format(number)] for number in range(lengths.spans)]
        features = corrupted_features(self.input_length, lengths.labels, vocab_size)
        return Corruption(features, rates, sentinel_ids, special_ids["eos"], special_ids["pad"])

    def prepare(self, pieces: Sequence[Piece], tokenizer: Tokenizer, special_ids: SpecialIds) -> tuple[Shard, int]:
        return super().prepare(pieces, tokenizer, special_ids), special_ids["pad"]

    def make_rows(self, prepared: tuple[Shard, int], part: Part, tally: Tally, origins: Origins) -> Iterator[Rows]:
        from pretrain_ops.recipes.packed.packing import encoded_shard
        from pretrain_ops.recipes.text_rows import text_tables

        shard, pad_id = prepared
        tokens, _ = encoded_shard(*shard, tally, origins)
        origins.cut_into_rows(len(tokens), self.lengths.text)
        yield from map(Rows, text_tables(tokens, self.lengths.text, pad_id, before=[], after=[]))

    def row_checker(self, special_ids: SpecialIds, in_order: bool = True) -> RowChecker:
        from pretrain_ops.recipes.text_rows import TextRowChecker

        return TextRowChecker(
            self.lengths.text, special_ids, _sentinel_ids(special_ids), is_framed=False, in_order=in_order
        )

    def view_with_noise(self, record: Record, vocab_size: int, special_ids: SpecialIds) -> View:
        """Show the whole text, in which each span is marked with its sentinel."""
        drawn, sentinels = self._one_draw(record, vocab_size, special_ids), _sentinel_ids(special_ids)
        labels = [label for label in drawn["labels"].tolist() if label != NO_TARGET][:-1]
        spans = (list(run) for is_sentinel, run in itertools.groupby(labels, sentinels.__contains__) if not is_sentinel)
        ids: list[int] = []
        targets, hidden = dict[int, int](), set[int]()
        for token in drawn["input_ids"][: drawn["attention_mask"].sum() - 1].tolist():
            span = next(spans, []) if token in sentinels else []
            targets.update(enumerate(span, len(ids)))
            hidden.update(range(len(ids) + 1, len(ids) + len(span)))
            ids += [token, *span[1:]]
        padding = self.lengths.text - len(ids)
        return View(ids=ids, parts=[Text("text", range(len(ids)))], targets=targets, hidden=hidden, padding=padding)


def _sentinel_ids(special_ids: SpecialIds) -> set[int]:
    return {each for name, each in special_ids.items() if name.startswith(SENTINEL.partition("{")[0])}


RECIPE = SpanCorruptionRecipe
