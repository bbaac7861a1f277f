"""A spec's `corpus` block."""

import codecs
from typing import Any, Literal

from pydantic import Field, field_validator

from pretrain_ops.documents import urls
from pretrain_ops.settings import Locations, Number, Settings

MEGABYTE = 1 << 20
Format = Literal["auto", "text", "json", "csv", "tsv", "raw"]
SCRIPTS_STRUCTURE = {"documents": "blank_line", "sentences": "line"}
"""How the original XLNet and BERT scripts divide text."""


class Columns(Settings):
    text: str = Field("text", min_length=1, description="The text. A row without one is dropped and counted.")
    text_b: str | None = Field("text_b", min_length=1, description="A second text, which the `pair` layout needs.")
    label: str | None = Field(
        "label", min_length=1, description="A name or a number. Only a student with a teacher takes rows without one."
    )
    id: str | None = Field("id", min_length=1, description="Any value that no two rows share.")
    domain: str | None = Field(
        "domain", min_length=1, description="For a student, the row's language or source. If one row has it, all must."
    )


class CorpusSettings(Settings):
    paths: Locations = Field(description="Globs, files, folders or URLs, in this order, each one's matches sorted.")
    shard_mb: Number = Field(
        16,
        ge=0.001,
        le=1024,
        description="A shard's typical size, in MiB of decoded text. A worker's memory grows with it.",
    )
    format: Format = Field(
        "auto", description="Overrules recognition, but for Parquet and Arrow. `raw` unpacks and converts nothing."
    )
    text_field: str = Field(
        "text",
        min_length=1,
        description="The field or column with a row's text. `a.b` and `a.0.b` lead into nested values.",
    )
    columns: Columns | None = Field(
        None, description="For `labelled`, the column or field of each part of a row; null if there is none."
    )
    encoding: str | None = Field(
        None,
        description="The encoding of every text file: any of Python's, such as windows-1252. By default UTF-8, or what "
        "a byte-order mark says.",
    )
    documents: Literal["auto", "blank_line", "line", "file"] = Field(
        "auto", description="What ends a document in plain text. `auto` goes by the file and the recipe."
    )
    separator: str | None = Field(
        None, description="A plain-text file with a line that is just this is divided at those lines, and nowhere else."
    )
    sentences: Literal["auto", "line", "split"] = Field(
        "auto", description="Whether a sentence is a line, or is found by a splitter. `auto` splits only long lines."
    )
    on_error: Literal["fail", "skip"] = Field(
        "fail", description="Whether a bad document stops the build, or is dropped and listed."
    )
    validation_fraction: Number = Field(
        0, ge=0, lt=1, description="The share of documents that goes to a `validation` split."
    )

    @property
    def shard_bytes(self) -> int:
        return round(self.shard_mb * MEGABYTE)

    def text_settings(self, only_changed: bool = False) -> dict[str, Any]:
        """Those that say how files become text."""
        return self.model_dump(exclude={"paths", "shard_mb"}, exclude_defaults=only_changed)

    @field_validator("paths")
    @classmethod
    def _check_checksums(cls, paths: list[str]) -> list[str]:
        for url in filter(urls.is_on_web, paths):
            urls.checksum_in(url)
        return paths

    @field_validator("format", mode="before", json_schema_input_type=Literal[Format, "jsonl"])
    @classmethod
    def _accept_jsonl(cls, name: Any) -> Any:
        return "json" if name == "jsonl" else name

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, text: str | None) -> str | None:
        if text is not None and len(text.strip().splitlines()) != 1:
            raise ValueError("must be one line of text; for blank lines, set `documents: blank_line`")
        return text and text.strip()

    @field_validator("encoding")
    @classmethod
    def _usual_name(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "a".encode(name)  # Unlike `codecs.lookup`, this refuses base64 and its like.
        except (LookupError, ValueError):
            raise ValueError(
                f"'{name}' is unknown; name one as Python does, such as windows-1252, latin-1, gb18030 or shift_jis"
            ) from None
        return codecs.lookup(name).name.removesuffix("-sig")  # A byte-order mark is removed anyway.
