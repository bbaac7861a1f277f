"""A spec's `tokenizer` block."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pretrain_ops.settings import Integer, ModelLocation, Number, Settings


class TokenizerTraining(Settings):
    kind: Literal["auto", "byte_bpe"] = Field(
        "auto",
        description="`auto` is the recipe's own kind. `byte_bpe` is a byte-level BPE in a tokenizer.json.",
    )
    vocab_size: Integer = Field(
        32_000, ge=32, le=1_000_000, description="Pieces in the vocabulary, special symbols included."
    )
    sample_mb: Number = Field(20, ge=0.01, le=2000, description="The most text that it is trained on, in MiB.")
    character_coverage: Number = Field(
        0.99995,
        ge=0.98,
        le=1,
        description="The share of the sample's characters that get a piece. Not for `byte_bpe`.",
    )
    revision: Integer = Field(0, description="A trained tokenizer is kept. Change this to train a new one.")

    def as_stored(self) -> dict[str, Any]:
        """Return the settings for a key. The default kind is left out, so that a tokenizer of 0.1.0 is still found."""
        return self.model_dump(mode="json", exclude={"kind"} if self.kind == "auto" else None)


class TokenizerSettings(Settings):
    path: ModelLocation | None = Field(
        None, description="A file, a folder that transformers saved, `hf:NAME` or `hf:NAME@REVISION`."
    )
    train: TokenizerTraining | None = Field(None, description="In place of `path`: train one on the corpus.")

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.path is None) == (self.train is None):
            raise ValueError("give either `path: spiece.model` or `train: {vocab_size: 32000}`, and not both")
        return self
