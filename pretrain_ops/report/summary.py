"""`summary.json`: a build in a few figures. A history needs no more, and a manifest can be a hundred megabytes."""

import json
from typing import Any, Self

from pretrain_ops.progress import format_size, plural
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import DEFAULT_SOURCE, Manifest, source_blocks
from pretrain_ops.store.stored import Stored

REPORT_NAME, SUMMARY_NAME = "report.html", "summary.json"
_KEYS_OF_A_SOURCE = ("weight", "curate", "documents", "sentences", "shard_mb", "validation_fraction")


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
    corpus_key: str | None = None
    """A hash of the corpus's text. The first release stored none."""
    failure: str | None = None
    """The names of the checks that failed."""

    @classmethod
    def of(cls, manifest: Manifest, failure: str | None = None) -> Self:
        text, tokenizer = manifest.tally.text, manifest.tokenizer
        return cls(
            build_id=manifest.build_id,
            created=manifest.created,
            records=manifest.records_by_split,
            bytes=sum(file.bytes for file in manifest.files),
            shards=len(manifest.shards),
            corpus_files=len(manifest.inputs),
            corpus_bytes=sum(each.bytes for each in manifest.inputs),
            tokens=manifest.counts.get("tokens") or text.tokens or None,
            unknown_text_rate=text.unknown_rate if text.characters else None,
            dropped=sum(each.count for each in manifest.tally.dropped.values()),
            corpus_key=key_of([each.content for each in manifest.inputs]),
            settings=_settings_of(manifest)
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

    def settings_unlike(self, other: "Summary") -> dict[str, tuple[str, str]]:
        """Return each setting that differs, with the other's value and this one's."""
        keys = [*self.settings, *other.settings]
        if not (self.corpus_key and other.corpus_key):  # The first release stored fewer settings.
            keys = [key for key in self.settings if key in other.settings]
        pairs = {key: (other.settings.get(key), self.settings.get(key)) for key in keys}
        return {key: (shown(old), shown(new)) for key, (old, new) in pairs.items() if old != new}

    def unlike(self, other: "Summary") -> list[str]:
        """Say in a few words what sets this build apart from another."""
        found = [f"{key}: {new}" for key, (_, new) in self.settings_unlike(other).items()]
        more_files, more_bytes = self.corpus_files - other.corpus_files, self.corpus_bytes - other.corpus_bytes
        if more_files or more_bytes:
            change = f"{format_size(abs(more_bytes))} {'less' if more_bytes < 0 else 'more'} corpus"
            found.append(f"{change}, in {plural(self.corpus_files, 'file')}" if more_files else change)
        elif self.corpus_key and other.corpus_key and self.corpus_key != other.corpus_key and not found:
            found.append("other text in the corpus")
        return found or ["the corpus's files, ids or other inputs"] * (self.build_id != other.build_id)


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _settings_of(manifest: Manifest) -> dict[str, Any]:
    """Paths are left out, since they are the corpus and may be many."""
    spec, settings = manifest.spec, dict[str, Any]()
    for name, source in source_blocks(spec["corpus"]).items():
        prefix = "corpus" if name == DEFAULT_SOURCE else f"corpus.sources.{name}"
        settings |= {f"{prefix}.{key}": source.get(key) for key in _KEYS_OF_A_SOURCE}
    settings |= {"curate": spec.get("curate"), "shuffle.seed": manifest.shuffle and manifest.shuffle.seed}
    given = {key: value for key, value in settings.items() if value not in (None, [])}
    return (
        {f"recipe.{key}": value for key, value in spec["recipe"].items()}
        | given
        | {"record_format": manifest.record_format}
    )
