"""The bases of the recipes that tokenise each document whole, and put it between a start token and an end token."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, SpecialIds
from pretrain_ops.recipes.protocols import DescribesTokens, TrainsByteBpe, TrainsTokenizer
from pretrain_ops.sharding.passages import sample_passages
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.boundaries import Unclear, end_token, start_token
from pretrain_ops.tokenization.byte_bpe_training import SpecialTokens

if TYPE_CHECKING:
    from pretrain_ops.recipes.packed.framing import DocumentEncoder
    from pretrain_ops.tokenization.ragged import Ragged

AUTO = "auto"
SPECIAL_TOKENS_SHOWN = 8

# Nothing is normalised and no character is unknown, so that decoding gives the text back.
_SENTENCEPIECE_OPTIONS = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "split_digits": True,
}


class Shard(NamedTuple):
    pieces: Sequence[Piece]
    encoder: DocumentEncoder


class EncodesDocuments(TrainsByteBpe, DescribesTokens):
    bos_token: str | None = Field(
        AUTO, description="Written before each document. `auto` is what the tokenizer puts first, and null is none."
    )
    eos_token: str | None = Field(None, description="Written after each document. By default the model's own.")

    tokenizer_kinds = ("tokenizer.json", "spiece.model")
    reads_sentences = False

    def implied_settings(self, tokenizer: Tokenizer, corpus: Mapping[str, Any]) -> dict[str, Any]:
        implied: dict[str, str | None] = {}
        if self.eos_token is None:
            implied["eos_token"] = _ask(end_token, tokenizer, "ends", "Name it in recipe.eos_token.")
        if self.bos_token == AUTO:
            fix = "Name it in recipe.bos_token, or set that to null for none."
            implied["bos_token"] = _ask(start_token, tokenizer, "starts", fix)
        return implied

    def check_tokenizer(self, tokenizer: Tokenizer) -> SpecialIds:
        named = (("bos", self.bos_token), ("eos", self.eos_token))
        ids = {role: id_of_named(role, token, tokenizer) for role, token in named if token is not None}
        if tokenizer.unknown_id is not None and tokenizer.unknown_id not in ids.values():
            ids["unknown"] = tokenizer.unknown_id
        return ids

    def boundary_tokens(self) -> dict[str, str | None]:
        return {"start": self.bos_token, "end": self.eos_token}

    def parts(self, shard_content: str | None) -> list[Part]:
        return [Part("train", pass_id=0, seed=0)]

    def output_settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"bos_token", "eos_token"})  # Their ids are in the key.

    def load_writer(self, tokenizer: Tokenizer) -> None:
        self._encoder(tokenizer).tokenizer.bulk_encoder.encode([])

    def _encoder(self, tokenizer: Tokenizer) -> DocumentEncoder:
        return self._encoder_with(tokenizer, self.bos_token, parse=False)

    def _encoder_with(self, tokenizer: Tokenizer, start: str | None, parse: bool) -> DocumentEncoder:
        from pretrain_ops.recipes.packed.framing import document_encoder

        assert self.eos_token is not None, "prepare_tokenizer settles it"
        return document_encoder(tokenizer, start, self.eos_token, parse)

    def prepare(self, pieces: Sequence[Piece], tokenizer: Tokenizer, special_ids: SpecialIds) -> Any:
        return Shard(pieces, self._encoder(tokenizer))

    def encode_sample(self, pieces: Sequence[Piece], tokenizer: Tokenizer) -> tuple[list[str], Ragged]:
        passages = sample_passages(pieces)
        return passages, self._encoder(tokenizer).tokenizer.encode(passages)


class FramedRecipe(EncodesDocuments, TrainsTokenizer):
    """A recipe for decoder models."""

    special_tokens: Literal["text", "parse"] = Field(
        "text", description="Whether text that spells a special token stays text, or becomes that token."
    )

    def tokenizer_training_key(self) -> Any:
        return _SENTENCEPIECE_OPTIONS

    def train_tokenizer(self, lines: Iterable[str], vocab_size: int, character_coverage: float) -> bytes:
        from pretrain_ops.tokenization.sentencepiece_training import train_model

        return train_model(lines, vocab_size, {**_SENTENCEPIECE_OPTIONS, "character_coverage": character_coverage})

    def byte_bpe_tokens(self) -> SpecialTokens:
        start, end = special_or(self.bos_token, None), special_or(self.eos_token, "<|endoftext|>")
        return SpecialTokens.of(first=[end, start], before=start)

    def _encoder(self, tokenizer: Tokenizer) -> DocumentEncoder:
        return self._encoder_with(tokenizer, self.bos_token, parse=self.special_tokens == "parse")


def special_or(named: str | None, usual: str | None) -> str | None:
    """Choose a special token for a new vocabulary. An ordinary token that the spec names must stay one for text."""
    return named if named and re.fullmatch(r"<.+>|\[.+\]", named) else usual


def id_of_named(role: str, token: str, tokenizer: Tokenizer) -> int:
    if (found := tokenizer.token_id(token)) is None:
        special = ", ".join(map(repr, list(tokenizer.special_tokens)[:SPECIAL_TOKENS_SHOWN])) or "none"
        raise InputError(
            f"recipe.{role}_token: {token!r} is not a token of {tokenizer.origin}. Name one that is, or leave "
            f"the key out to use the model's own. Its special tokens: {special}."
        )
    return found


def _ask(find: Callable[[Tokenizer], str | None], tokenizer: Tokenizer, verb: str, fix: str) -> str | None:
    try:
        return find(tokenizer)
    except Unclear as doubt:
        raise InputError(f"{tokenizer.origin} does not say which token {verb} a document: {doubt}. {fix}") from doubt
