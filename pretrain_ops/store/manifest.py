"""`manifest.json`: all that is known of a published build. `docs/formats.md` describes it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_serializer, field_validator, model_validator

from pretrain_ops.errors import InputError
from pretrain_ops.storage.locations import relative
from pretrain_ops.store.funnel import Funnel
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import LeftOut, Tally

FORMAT_VERSION = 1
DEFAULT_RECORD_FORMAT = "tfrecord"
ALL_SHARDS = -1
"""The `shard` of a shuffled file."""
DEFAULT_SOURCE = "default"
"""The name of the one source of a corpus that has `paths`."""


def source_blocks(corpus: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the paths and reading keys of each source in a stored `corpus` block."""
    return corpus.get("sources") or {DEFAULT_SOURCE: corpus}


def curation_lists(settings: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Return the `curate` lists of a stored spec, also the empty ones, by their keys."""
    sources = settings["corpus"].get("sources", {})
    own = {f"corpus.sources.{name}.curate": block.get("curate", []) for name, block in sources.items()}
    return own | {"curate": settings.get("curate", [])}


class InputFile(Stored):
    path: str
    """The file's location when the build was first made."""
    name: str | None = None
    """Its path from the spec's folder, or its URL. A build's id covers this in place of `path`."""
    bytes: int
    content: str | None = None
    """A hash of its text as it was read."""
    documents: str | None = None
    """A hash of all else that the build says of its documents: their ids, lines and metadata."""
    url: str | None = None
    """The URL that it was downloaded from, without any query."""
    fingerprint: str | None = None
    """The file's version when it was read, by its file system. It changes when the file does."""
    source: str = DEFAULT_SOURCE

    def name_from(self, spec_folder: str) -> str:
        return self.url or relative(self.path, spec_folder)


class ByteRange(Stored):
    path: str
    start: int
    end: int


class ShardSource(Stored):
    content: str
    ranges: list[ByteRange]


class TokenizerFile(Stored):
    name: str
    """Its file name, in the store and in a build's folder."""
    key: str
    vocab_size: int
    special_ids: dict[str, int]
    implied_settings: dict[str, Any] = Field(default_factory=dict)
    """The recipe's settings that the spec left open, such as the casing, with the values that were chosen."""
    implied_by_source: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The implied settings that a source's own reading keys decide otherwise."""


NO_TOKENIZER = TokenizerFile.model_construct(name="", key="", vocab_size=0, special_ids={})
"""This stands for the tokenizer of a recipe that takes none. A manifest has null for it."""


class RecordFile(Stored):
    name: str
    split: str
    pass_id: int
    shard: int
    seed: int
    key: str
    records: int
    bytes: int
    checksum: str
    companion_checksum: str | None = None
    """This is of the `.idx` beside a `.bin`."""
    source: str = DEFAULT_SOURCE
    """This is empty for a shuffled file, which has records of all sources."""
    url: str | None = None
    """In a bucket this is the stored object's URL, since a build there need not have a copy."""
    fingerprint: str | None = None
    """That object's version when it was validated."""


class DroppedFile(Stored):
    key: str
    """A hash of its rows."""
    rows: int


class SourceSummary(Stored):
    """What one source gives to the train split."""

    documents: int
    tokens: int
    """The tokens in its records, without padding. If the recipe does not count those, the tokens of its text."""
    characters: int
    records: int
    files: int
    """The number of its record files."""
    unknown_rate: float
    weight: float | None = None
    inputs: int = 0
    """The documents or tables that were read, in all splits and whatever became of them."""
    dropped: int = 0
    """The number of them that count toward `validation.max_dropped_rate`."""


class Shuffle(Stored):
    """The train files of a build with this are one epoch, which is already shuffled and mixed."""

    seed: int
    shard_files: list[RecordFile]
    """The files that the build would have had without it. They stay in the store, so no shard is built again."""


class Manifest(Stored):
    format_version: int = FORMAT_VERSION
    build_id: str
    records_id: str = Field(default_factory=lambda fields: fields.get("build_id"))
    """A hash of the records and the weights alone. In the first release that was the build's id."""
    created: str
    spec: dict[str, Any]
    versions: dict[str, str]
    inputs: list[InputFile]
    other_inputs: dict[str, str] = Field(default_factory=dict)
    """Hashes of the inputs other than the corpus and the tokenizer."""
    skipped: dict[str, LeftOut] = Field(default_factory=dict)
    """Files and members of archives that are not text, by what they are."""
    shards: list[ShardSource]
    tokenizer: TokenizerFile
    record_format: str = DEFAULT_RECORD_FORMAT
    features: list[dict[str, Any]]
    layout: dict[str, Any]
    noise: dict[str, Any] = Field(default_factory=dict)
    """The recipe's settings that the readers apply, if it leaves its noise to them."""
    counts: dict[str, int]
    tally: Tally
    curation: Funnel | None = None
    dropped: list[DroppedFile] = Field(default_factory=list)
    """The files of `dropped/`, in order."""
    sources: dict[str, SourceSummary] = Field(default_factory=dict)
    """The sources in the spec's order. A build of the first release has none."""
    files: list[RecordFile]
    """The files are ordered by pass, then by shard."""
    shuffle: Shuffle | None = None
    joined_from: list[RecordFile] = Field(default_factory=list)
    """The shards' files, if `files` were joined from them and the build is not shuffled. They stay in the store."""
    previous_build: str | None = None
    """The build that `LATEST` named when this one was made."""
    reasons: list[str] = []  # noqa: RUF012 - pydantic copies it
    """These lines say which shards were built, and why."""

    @property
    def shard_files(self) -> list[RecordFile]:
        """The record files as the shards gave them, before any shuffle or joining."""
        return self.shuffle.shard_files if self.shuffle else self.joined_from or self.files

    @property
    def date(self) -> str | None:
        """The date of the run, if the spec's paths have one."""
        return self.spec.get("date")

    @property
    def weights(self) -> dict[str, float]:
        return {name: source.weight for name, source in self.sources.items() if source.weight}

    @property
    def records_by_split(self) -> Counter[str]:
        records: Counter[str] = Counter()
        for file in self.files:
            records[file.split] += file.records
        return records

    @property
    def stored_keys(self) -> set[str]:
        return {file.key for file in (*self.files, *self.shard_files)}

    @field_validator("tokenizer", mode="before")
    @classmethod
    def _read_null(cls, tokenizer: Any) -> Any:
        return tokenizer or NO_TOKENIZER

    @field_serializer("tokenizer")
    def _write_null(self, tokenizer: TokenizerFile) -> TokenizerFile | None:
        return tokenizer if tokenizer.key else None

    @model_validator(mode="before")
    @classmethod
    def _refuse_later_formats(cls, content: Any) -> Any:
        version = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"This build has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade pretrain-ops."
            )
        return content
