"""Packed rows behind the recipe interface."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, RowChecker, SpecialIds
from pretrain_ops.recipes.protocols import ChecksRowOrder, DescribesTokens, TrainsTokenizer
from pretrain_ops.recipes.view import Text, View, runs
from pretrain_ops.records.schema import Feature, Rows, Schema
from pretrain_ops.settings import Integer
from pretrain_ops.sharding.passages import sample_passages
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.boundaries import Unclear, end_token, start_token

if TYPE_CHECKING:
    from pretrain_ops.recipes.packed.framing import DocumentEncoder
    from pretrain_ops.records.record import Record
    from pretrain_ops.tokenization.ragged import Ragged

AUTO = "auto"
SPECIAL_TOKENS_SHOWN = 8

# Nothing is normalised and no character is unknown, so that decoding gives the text back.
_TRAINING_OPTIONS = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "split_digits": True,
}


class Shard(NamedTuple):
    pieces: Sequence[Piece]
    encoder: DocumentEncoder


class PackedRecipe(ChecksRowOrder, TrainsTokenizer, DescribesTokens):
    kind: Literal["packed"] = "packed"
    seq_len: Integer = Field(1024, ge=2, le=1 << 22, description="Tokens in a record.")
    bos_token: str | None = Field(
        AUTO, description="Written before each document. `auto` is what the tokenizer puts first, and null is none."
    )
    eos_token: str | None = Field(None, description="Written after each document. By default the model's own.")
    special_tokens: Literal["text", "parse"] = Field(
        "text", description="Whether text that spells a special token stays text, or becomes that token."
    )

    output_version = 2
    tokenizer_kinds = ("tokenizer.json", "spiece.model")
    reads_sentences = False
    advice = {"max_seq_length": "packed calls it seq_len"}  # noqa: RUF012

    def implied_settings(self, tokenizer: Tokenizer, corpus: Mapping[str, Any]) -> dict[str, Any]:
        implied: dict[str, str | None] = {}
        if self.eos_token is None:
            implied["eos_token"] = _ask(end_token, tokenizer, "ends", "Name it in recipe.eos_token.")
        if self.bos_token == AUTO:
            fix = "Name it in recipe.bos_token, or set that to null for none."
            implied["bos_token"] = _ask(start_token, tokenizer, "starts", fix)
        return implied

    def check_tokenizer(self, tokenizer: Tokenizer) -> SpecialIds:
        ids = {}
        for role, token in (("bos", self.bos_token), ("eos", self.eos_token)):
            if token is None:
                continue
            if (found := tokenizer.token_id(token)) is None:
                special = ", ".join(map(repr, list(tokenizer.special_tokens)[:SPECIAL_TOKENS_SHOWN])) or "none"
                raise InputError(
                    f"recipe.{role}_token: {token!r} is not a token of {tokenizer.origin}. Name one that is, or leave "
                    f"the key out to use the model's own. Its special tokens: {special}."
                )
            ids[role] = found
        if tokenizer.unknown_id is not None and tokenizer.unknown_id not in ids.values():
            ids["unknown"] = tokenizer.unknown_id
        return ids

    def boundary_tokens(self) -> dict[str, str | None]:
        return {"start": self.bos_token, "end": self.eos_token}

    def tokenizer_training_key(self) -> Any:
        return _TRAINING_OPTIONS

    def train_tokenizer(self, lines: Iterable[str], vocab_size: int, character_coverage: float) -> bytes:
        from pretrain_ops.tokenization.sentencepiece_training import train_model

        return train_model(lines, vocab_size, {**_TRAINING_OPTIONS, "character_coverage": character_coverage})

    def features(self, vocab_size: int) -> Schema:
        return (
            Feature("input_ids", self.seq_len, vocab_size),
            Feature("segment_ids", self.seq_len, self.seq_len + 1),
            Feature("positions", self.seq_len, self.seq_len),
        )

    def parts(self, shard_content: str | None) -> list[Part]:
        return [Part("train", pass_id=0, seed=0)]

    def output_settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"bos_token", "eos_token"})  # Their ids are in the key.

    def load_writer(self, tokenizer: Tokenizer) -> None:
        self._encoder(tokenizer).tokenizer.bulk_encoder([])

    def _encoder(self, tokenizer: Tokenizer) -> DocumentEncoder:
        from pretrain_ops.recipes.packed import packing  # noqa: F401
        from pretrain_ops.recipes.packed.framing import document_encoder

        assert self.eos_token is not None, "prepare_tokenizer settles it"
        return document_encoder(tokenizer, self.bos_token, self.eos_token, self.special_tokens == "parse")

    def prepare(self, pieces: Sequence[Piece], tokenizer: Tokenizer, special_ids: SpecialIds) -> Shard:
        return Shard(pieces, self._encoder(tokenizer))

    def make_rows(self, prepared: Shard, part: Part, tally: Tally) -> Iterator[Rows]:
        from pretrain_ops.recipes.packed.packing import pack

        return map(Rows, pack(*prepared, self.seq_len, tally))

    def encode_sample(self, pieces: Sequence[Piece], tokenizer: Tokenizer) -> tuple[list[str], Ragged]:
        passages = sample_passages(pieces)
        return passages, self._encoder(tokenizer).tokenizer.encode(passages)

    def row_checker(self, special_ids: SpecialIds, in_order: bool = True) -> RowChecker:
        from pretrain_ops.recipes.packed.checks import PackedRowChecker

        ids = special_ids.get("bos", -1), special_ids["eos"], special_ids.get("unknown", -1)
        return PackedRowChecker(*ids, in_order)

    def shuffled_row_checker(self, special_ids: SpecialIds) -> RowChecker:
        return self.row_checker(special_ids, in_order=False)

    def view(self, record: Record, vocab_size: int) -> View:
        segments = record["segment_ids"]
        size = len(segments) - segments.count(0)
        parts = [Text(f"document {number}", places) for number, places in enumerate(runs(segments[:size]), start=1)]
        return View(ids=record["input_ids"][:size], parts=parts, padding=len(segments) - size)


def _ask(find: Callable[[Tokenizer], str | None], tokenizer: Tokenizer, verb: str, fix: str) -> str | None:
    try:
        return find(tokenizer)
    except Unclear as doubt:
        raise InputError(f"{tokenizer.origin} does not say which token {verb} a document: {doubt}. {fix}") from doubt


RECIPE = PackedRecipe
