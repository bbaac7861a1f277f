"""Builds whose records hold their own numbers. They are written directly, which is far quicker than the pipeline."""

import dataclasses

import numpy as np

from pretrain_ops.containers import container_for
from pretrain_ops.records.schema import Feature, Rows
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import Manifest, RecordFile, SourceSummary
from pretrain_ops.store.output import Output
from pretrain_ops.store.tally import Tally


def write_build(folder, counts, length=2, sources=None, layout=None):
    """Return the path of a build with a file for each count. `sources` gives each file's weight and tokens a record."""
    output, container, schema = Output(str(folder)), container_for("tfrecord"), [Feature("ids", length)]
    build = output.build(key_of([counts, length, sources])[:16])
    record_files, summaries = [], {}
    for place, count in enumerate(counts):
        numbers = np.arange(count, dtype=np.int32) + sum(counts[:place])
        key, name = key_of([counts, length, place]), f"source-{place}"
        chunks = container.write([Rows(np.repeat(numbers[:, None], length, axis=1))] if count else [], schema)
        sidecar = output.shards.put(key, container.indexed(chunks, output.shards.path(key)))
        facts = sidecar.model_dump(include={"records", "bytes", "checksum"})
        file = RecordFile(name=name, split="train", pass_id=0, shard=place, seed=0, key=key, source=name, **facts)
        record_files.append(file)
        files.link(output.shards.path(key), build.record_path(name))
        if sources:
            weight, tokens = sources[place]
            sizes = {"documents": count, "tokens": count * tokens, "characters": 0, "records": count, "files": 1}
            summaries[name] = SourceSummary(**sizes, unknown_rate=0, weight=weight)
    manifest = Manifest(
        build_id=build.id,
        created="2026-01-01T00:00:00+00:00",
        spec={},
        versions={},
        inputs=[],
        shards=[],
        tokenizer=None,
        layout=layout or {},
        counts={},
        tally=Tally(),
        features=[dataclasses.asdict(feature) for feature in schema],
        files=record_files,
        sources=summaries,
    )
    files.write_bytes(build.manifest_path, manifest.to_json())
    return build.path


def numbers(batches):
    """Return the numbers of each batch's records."""
    return [np.asarray(batch["ids"])[:, 0].tolist() for batch in batches]


def flat(batches):
    return [number for batch in numbers(batches) for number in batch]
