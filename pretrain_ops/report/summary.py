"""`summary.json`: a build in a few figures. A history needs no more, and a manifest can be a hundred megabytes."""

from collections import Counter
from typing import Any, Self

from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.stored import Stored

REPORT_NAME, SUMMARY_NAME = "report.html", "summary.json"


class Summary(Stored):
    build_id: str
    created: str
    records: dict[str, int]
    """The number of records in each split."""
    bytes: int
    shards: int
    corpus_files: int
    corpus_bytes: int
    tokens: int | None
    """The number of tokens, if they were counted."""
    unknown_text_rate: float | None = None
    dropped: int
    settings: dict[str, Any]
    """The settings that decide what a record holds, by dotted key."""
    failure: str | None = None
    """The names of the checks that failed."""

    @classmethod
    def of(cls, manifest: Manifest, failure: str | None = None) -> Self:
        records: Counter[str] = Counter()
        for file in manifest.files:
            records[file.split] += file.records
        text, tokenizer = manifest.tally.text, manifest.tokenizer
        return cls(
            build_id=manifest.build_id,
            created=manifest.created,
            records=records,
            bytes=sum(file.bytes for file in manifest.files),
            shards=len(manifest.shards),
            corpus_files=len(manifest.inputs),
            corpus_bytes=sum(each.bytes for each in manifest.inputs),
            tokens=manifest.counts.get("tokens") or text.tokens or None,
            unknown_text_rate=text.unknown_rate if text.characters else None,
            dropped=sum(each.count for each in manifest.tally.dropped.values()),
            settings={f"recipe.{key}": value for key, value in manifest.spec["recipe"].items()}
            | ({"tokenizer": f"{tokenizer.vocab_size:,} pieces ({tokenizer.key[:8]})"} if tokenizer.key else {}),
            failure=failure,
        )

    @classmethod
    def in_folder(cls, folder: str) -> Self | None:
        location = files.join(folder, SUMMARY_NAME)
        return cls.load(location) if files.is_file(location) else None

    @property
    def total_records(self) -> int:
        return sum(self.records.values())
