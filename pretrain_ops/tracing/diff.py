"""How two builds differ, in their documents and their settings.

Shards that both have are passed over. The documents of the others become rows of numbers, which go to temporary files
by a hash of their ids, so that one file's worth is in memory at a time.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from pretrain_ops.store.manifest import Manifest
from pretrain_ops.tracing.build_index import BuildIndex
from pretrain_ops.tracing.indexed_corpus import Place
from pretrain_ops.tracing.results import Diff, Page, TracedDocument
from pretrain_ops.tracing.texts import TextIsGone, Texts

KINDS = ("added", "removed", "changed")
EXAMPLES = Page(limit=5)
TEXT_BYTES_IN_A_PARTITION = 1 << 28

_ROW = np.dtype([("id", "u8"), ("content", "u8"), ("is_new", "?"), ("shard", "u4"), ("row", "u4")])
Rows = NDArray[np.void]


def diff_builds(old: BuildIndex, new: BuildIndex, page: Page = EXAMPLES) -> Diff:
    """Compare two builds. Documents are paired by source and id, and have changed if text or metadata differ."""
    sources = list(dict.fromkeys(shard.source for index in (new, old) for shard in index.shards))
    numbers = {index: np.array([sources.index(each.source) for each in index.shards]) for index in (old, new)}
    counts = {kind: np.zeros(len(sources), np.int64) for kind in KINDS}
    firsts = {kind: np.empty((0, 2), _ROW) for kind in KINDS}
    sides = {"added": new, "removed": old, "changed": new}
    for rows in _partitions(old, new):
        for kind, pairs in zip(KINDS, _compare(rows), strict=True):
            counts[kind] += np.bincount(numbers[sides[kind]][pairs["shard"][:, 0]], minlength=len(sources))
            pairs = np.concatenate([firsts[kind], pairs])
            firsts[kind] = pairs[np.lexsort([pairs["row"][:, 0], pairs["shard"][:, 0]])[: page.end]]

    examples: dict[str, list[TracedDocument]] = {kind: [] for kind in KINDS}
    texts = {index: Texts(index) for index in (old, new)}
    for kind, index in sides.items():
        for place, before in firsts[kind][page.offset :][["shard", "row"]].tolist():
            entry = index.entry(Place(*place))
            example = TracedDocument(entry.id, entry.source, entry.file, entry.line)
            example.text = _text(texts[index], entry.place, page)
            example.old_text = _text(texts[old], Place(*before), page) if kind == "changed" else None
            examples[kind].append(example)
    return Diff(
        documents={kind: int(counts[kind].sum()) for kind in KINDS},
        sources={name: {kind: int(counts[kind][at]) for kind in KINDS} for at, name in enumerate(sources)},
        examples=examples,
        settings=changed_settings(old.manifest, new.manifest),
    )


def _text(texts: Texts, place: Place, page: Page) -> str | None:
    with suppress(TextIsGone):  # The old text of a file that was edited is seldom still there.
        return texts.start_of(place, page.characters) if page.characters else None
    return None


def _unshared_shards(old: BuildIndex, new: BuildIndex) -> list[tuple[bool, int]]:
    """Return the shards that only one build has, each as whether that is the new one and its number there."""
    alike: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for is_new, index in enumerate((old, new)):
        for number, shard in enumerate(index.shards):
            alike[shard.source, shard.documents_key, index.whole_hash(number), *shard.names][is_new].append(number)
    spare = ((is_new, both[is_new][len(both[not is_new]) :]) for both in alike.values() for is_new in (False, True))
    return [(is_new, number) for is_new, numbers in spare for number in numbers]


def _partitions(old: BuildIndex, new: BuildIndex) -> Iterator[Rows]:
    shards = _unshared_shards(old, new)
    count = 1 + sum((old, new)[is_new].shards[number].size for is_new, number in shards) // TEXT_BYTES_IN_A_PARTITION
    with tempfile.TemporaryDirectory() as folder:
        for is_new, number in shards:
            rows = _rows_of((old, new)[is_new], number, is_new)
            partitions = rows["id"] % np.uint64(count)
            for partition in np.unique(partitions):
                with Path(folder, str(partition)).open("ab") as file:
                    file.write(rows[partitions == partition].tobytes())
        for path in Path(folder).iterdir():
            yield np.fromfile(path, _ROW)


def _rows_of(index: BuildIndex, shard: int, is_new: bool) -> Rows:
    ids, own = index.ids(shard), index.rows(shard)
    source = xxhash.xxh3_64_intdigest(index.shards[shard].source.encode())
    contents = map(bytes.__add__, index.hashes(shard), index.documents(shard).metadata)
    rows = np.empty(len(ids), _ROW)
    rows["id"] = np.fromiter(map(xxhash.xxh3_64_intdigest, ids), np.uint64) ^ np.uint64(source)
    rows["content"] = np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64)
    rows["is_new"], rows["shard"], rows["row"] = is_new, shard, np.arange(len(ids))
    return rows[own.start :]


def _compare(rows: Rows) -> tuple[Rows, Rows, Rows]:
    """Return the added, removed and changed documents as pairs of rows. The second is the old one, or the same again.

    Ids may repeat, so equal documents cancel first, and the rest of each id's are paired in the corpus's order.
    """
    _, rest = _paired(rows, ["id", "content"])
    changed, rest = _paired(rest, ["id"])
    added, removed = (np.column_stack([side, side]) for side in (rest[rest["is_new"]], rest[~rest["is_new"]]))
    return added, removed, changed


def _paired(rows: Rows, keys: list[str]) -> tuple[Rows, Rows]:
    """Pair the new rows with old ones that have the same keys. Return the pairs, and the rows that are left."""
    rows = rows[np.lexsort([rows[name] for name in ("row", "shard", "is_new", *keys)])]
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = np.any([rows[name][1:] != rows[name][:-1] for name in keys], axis=0)
    groups = np.cumsum(is_first) - 1
    olds = np.bincount(groups[~rows["is_new"]], minlength=len(rows))[groups]
    within = np.arange(len(rows)) - np.flatnonzero(is_first)[groups]
    news = np.flatnonzero(rows["is_new"] & (within < 2 * olds))
    pairs = np.column_stack([news, news - olds[news]])
    return rows[pairs], np.delete(rows, pairs.ravel())


def changed_settings(old: Manifest, new: Manifest) -> dict[str, list[Any]]:
    before, after = _settings_of(old), _settings_of(new)
    keys = (key for key in after | before if not (_is_inherited(key, before) and _is_inherited(key, after)))
    return {key: [before.get(key), after.get(key)] for key in keys if before.get(key) != after.get(key)}


def _is_inherited(key: str, settings: Mapping[str, Any]) -> bool:
    """Tell whether this is a source's key that only repeats the corpus's, or that a missing source would have."""
    own = re.fullmatch(r"corpus\.sources\.[^.]+\.(.+)", key)
    return own is not None and (key not in settings or settings[key] == settings.get(f"corpus.{own[1]}"))


def _settings_of(manifest: Manifest) -> dict[str, Any]:
    """Return the spec's settings, with all else that affects the records: other inputs' contents, and versions."""
    settings = {name: value for name, value in manifest.spec.items() if name != "output"}
    settings["record_format"] = manifest.record_format
    settings["shuffle"] = {"seed": manifest.shuffle.seed} if manifest.shuffle else None
    settings["contents"] = {"tokenizer": manifest.tokenizer.key or None, **manifest.other_inputs}
    settings["versions"] = manifest.versions
    return dict(_flattened(settings))


def _flattened(block: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in block.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
