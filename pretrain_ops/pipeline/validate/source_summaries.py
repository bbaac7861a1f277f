"""Adding up what each source gave to a build."""

from collections import Counter
from collections.abc import Iterable, Mapping

from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.spec import Spec
from pretrain_ops.store.manifest import RecordFile, SourceSummary

CountsByKey = Mapping[str, Mapping[str, int]]
"""What validation counted in each record file, by the file's key."""


def total_counts(record_files: Iterable[RecordFile], counts: CountsByKey) -> Counter[str]:
    total: Counter[str] = Counter()
    for file in record_files:
        total.update(counts.get(file.key, {}))
    return total


def summarise_sources(spec: Spec, generated: GeneratedRecords, counts: CountsByKey) -> dict[str, SourceSummary]:
    summaries = {}
    for name, tallies in generated.sources.items():
        own = [file for file in generated.files if file.source == name and file.split == "train"]
        text, counted = tallies.train.text, total_counts(own, counts)
        summaries[name] = SourceSummary(
            documents=tallies.train.kept,
            tokens=counted.get("tokens", text.tokens),
            characters=text.characters - text.dropped,
            records=sum(file.records for file in own),
            files=len(own),
            unknown_rate=text.unknown_rate,
            weight=spec.corpus.weights.get(name),
            inputs=tallies.whole.inputs,
            dropped=sum(each.count for each in tallies.whole.dropped.values()),
        )
    return summaries
