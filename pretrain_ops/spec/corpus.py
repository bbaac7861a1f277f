"""A spec's `corpus` block."""

import codecs
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    StrictBool,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from pretrain_ops.curation import Entry
from pretrain_ops.documents import dates, urls
from pretrain_ops.documents.readers.base import PLAIN, READERS
from pretrain_ops.errors import InputError
from pretrain_ops.settings import Locations, Number, Settings, key_error, suggest
from pretrain_ops.store.manifest import DEFAULT_SOURCE

MEGABYTE = 1 << 20
SCRIPTS_STRUCTURE = {"documents": "blank_line", "sentences": "line"}
"""How the original XLNet and BERT scripts divide text."""


def _formats() -> list[str]:
    return ["auto", PLAIN, *READERS, "raw"]


def _number_as_name(name: Any) -> Any:
    """The columns of a table without a header go by number, which YAML does not read as text."""
    return str(name) if type(name) is int else name


FieldName = Annotated[str, Field(min_length=1), BeforeValidator(_number_as_name, json_schema_input_type=str | int)]
FieldNames = Annotated[list[FieldName], Field(min_length=1)]


class Columns(Settings):
    text: FieldName = Field("text", description="The text. A row without one is left out and listed.")
    text_b: FieldName | None = Field("text_b", description="A second text, which the `pair` layout needs.")
    label: FieldName | None = Field(
        "label", description="A name or a number. Only a student with a teacher takes rows without one."
    )
    id: FieldName | None = Field("id", description="Any value that no two rows share.")
    domain: FieldName | None = Field(
        "domain", description="For a student, the row's language or source. If one row has it, all must."
    )


class ReadingSettings(Settings):
    """The keys that `corpus` and each of its sources both take. A new reading key is one field here."""

    shard_mb: Number = Field(
        16,
        ge=0.001,
        le=1024,
        description="A shard's typical size, in MiB of decoded text. A worker's memory grows with it.",
    )
    format: str = Field(
        "auto",
        description="The format of text files, if it is not to be detected. `raw` unpacks and converts nothing.",
        json_schema_extra={"enum": [*_formats(), "jsonl"]},
    )
    text_field: FieldName | FieldNames = Field(
        "text",
        description="The field or column with a row's text. `a.b` and `a.0.b` lead into nested values, and `a.*.b` "
        "through every item of a list. Those items, and a list of fields, are joined by blank lines.",
    )
    rows_field: FieldName | None = Field(
        None, description='The field with a JSON file\'s list of rows: `data` for `{"data": [...]}`. It may be a path.'
    )
    header: StrictBool | FieldNames = Field(
        True,
        description="For CSV and TSV without a header, the columns' names, or `false` to name them by number from 0.",
    )
    quoting: Literal["none", "standard"] | None = Field(
        None, description="Whether quotes enclose cells. By default they do in CSV, and TSV is judged by its content."
    )
    id_field: FieldName = Field(
        "id",
        description="The field with a row's id. Otherwise the id is a whole file's path, or a hash of the text.",
    )
    metadata: list[FieldName] = Field(
        default_factory=list, description="The other fields of a row that its document keeps."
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
    splits: Literal["auto", "none"] = Field(
        "auto",
        description="Whether files named like `test-*` or `dev.tsv` are held out.",
    )

    @property
    def shard_bytes(self) -> int:
        return round(self.shard_mb * MEGABYTE)

    def text_settings(self, only_changed: bool = False) -> dict[str, Any]:
        """Return the settings that say how files become text."""
        return self.model_dump(
            include=ReadingSettings.model_fields.keys() - {"shard_mb", "splits"}, exclude_defaults=only_changed
        )

    @field_validator("format")
    @classmethod
    def _check_format(cls, name: str) -> str:
        if (name := {"jsonl": "json", "wet": "warc"}.get(name, name)) not in _formats():
            raise ValueError(f"'{name}' is unknown; {suggest(name, _formats())}")
        return name

    @field_validator("text_field", "header", mode="wrap")
    @classmethod
    def _check_names(cls, value: Any, parse: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        try:
            names = parse(value)
        except ValidationError:
            single = "false" if info.field_name == "header" else "a field's name"
            raise ValueError(f"should be {single}, or a list of names") from None
        if isinstance(names, list) and len(set(names)) < len(names):
            raise ValueError("has a name twice")
        return names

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


def about_source(name: str | None, message: str) -> str:
    """Start a message with its source's name, and turn advice like `corpus.format` into that source's own key."""
    if name is None:
        return message
    keys = "|".join(["paths", *ReadingSettings.model_fields])
    return f"Source {name}: " + re.sub(rf"(?<![\w/.-])corpus\.(?=(?:{keys})\b)", f"corpus.sources.{name}.", message)


@contextmanager
def naming_source(name: str | None) -> Iterator[None]:
    """Make an error in reading a source say which one it is."""
    try:
        yield
    except InputError as error:
        error.args = (about_source(name, str(error)),)
        raise


def _check_urls(paths: list[str]) -> list[str]:
    for url in filter(urls.is_on_web, paths):
        urls.checksum_in(url)
        if dates.is_cumulative(url):
            raise ValueError("a web server's files cannot be listed, so its address takes {{ ds }} but no up_to_ds")
    return paths


Paths = Annotated[Locations, AfterValidator(_check_urls)]
_PATHS = "Globs, files, folders or URLs, read in this order. A glob's matches are sorted."


class SourceSettings(ReadingSettings):
    """Once a spec is loaded, the reading keys that a source leaves out have the values of `corpus`."""

    paths: Paths = Field(description=_PATHS)
    weight: Number | None = Field(
        None, gt=0, description="Its share of the tokens that training reads. All sources have one, or none."
    )
    curate: list[Entry] = Field(default_factory=list, description="Steps for this source alone, which come first.")


class CorpusSettings(ReadingSettings):
    paths: Paths = Field(default_factory=list, description=f"{_PATHS} They are one source, named `default`.")
    sources: dict[str, SourceSettings] = Field(
        default_factory=dict,
        min_length=1,
        description="In place of `paths`: named parts of the corpus, each with its own paths and reading keys.",
    )
    _source: str | None = PrivateAttr(None)
    """The name of the source that this block stands for, if `of_source` made it."""

    @property
    def source_names(self) -> list[str]:
        return list(self.sources) or [DEFAULT_SOURCE]

    @property
    def all_paths(self) -> list[str]:
        return [*self.paths, *(path for source in self.sources.values() for path in source.paths)]

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each source, or nothing if the sources have none."""
        return {name: source.weight for name, source in self.sources.items() if source.weight}

    def of_source(self, name: str) -> "CorpusSettings":
        """Return the block of a corpus that is this source alone, and has `paths`."""
        if not self.sources:
            return self
        own = {key: value for key, value in self.sources[name] if key in CorpusSettings.model_fields}
        alone = self.model_copy(update=own | {"sources": {}})
        alone._source = name
        return alone

    @property
    def source_name(self) -> str | None:
        return self._source

    def about(self, message: str) -> str:
        """Name the source that this block stands for in a message."""
        return about_source(self._source, message)

    def naming_source(self) -> AbstractContextManager[None]:
        return naming_source(self._source)

    def key_prefix(self, name: str) -> str:
        """Return the place in the spec where a source's keys are written."""
        return f"corpus.sources.{name}" if self.sources else "corpus"

    @field_validator("sources")
    @classmethod
    def _complete_sources(cls, sources: dict[str, SourceSettings], info: ValidationInfo) -> dict[str, SourceSettings]:
        is_weighted = any(source.weight for source in sources.values())
        for name, source in sources.items():
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise ValueError(f"'{name}' cannot name a source; use up to 64 letters, digits, '_' and '-'")
            if is_weighted and not source.weight:
                raise key_error(f"{name}.weight", "is missing. Give every source a weight, or none.")

        def completed(source: SourceSettings) -> SourceSettings:
            left_out = (ReadingSettings.model_fields.keys() - source.model_fields_set) & info.data.keys()
            return source.model_copy(update={key: info.data[key] for key in left_out})

        return {name: completed(source) for name, source in sources.items()}

    @model_validator(mode="after")
    def _check_paths_or_sources(self) -> Self:
        if self.paths and self.sources:
            raise key_error("paths", "cannot be combined with corpus.sources. Move these paths into a source.")
        if not self.paths and not self.sources:
            raise key_error("paths", "is missing, and has no default. Give it, or corpus.sources.")
        return self

    @model_serializer(mode="wrap")
    def _write_paths_or_sources(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = "paths" if self.sources else "sources"
        return {key: value for key, value in write(self).items() if key != unused}
