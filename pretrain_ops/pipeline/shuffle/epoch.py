"""Everything that decides the records of a shuffled epoch. It is stored once, since each job needs all of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from pretrain_ops.containers.base import StoredFile
from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.loading.split import Source, Split, weighted_sources
from pretrain_ops.recipes.protocols import record_order_of
from pretrain_ops.records.schema import Feature
from pretrain_ops.spec import Spec
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import RecordFile, SourceSummary
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored


class Input(NamedTuple):
    key: str
    records: int
    bytes: int


class Epoch(Stored):
    """It names no path and no source, so moving the output or renaming a source shuffles nothing again."""

    versions: dict[str, int]
    seed: int
    inputs: list[Input]
    sources: list[Source]
    features: list[Feature]
    record_format: str
    fixed_batch_size: int | None

    @classmethod
    def of(
        cls,
        spec: Spec,
        inputs: Sequence[RecordFile],
        sources: Mapping[str, SourceSummary],
        vocab_size: int,
        stage_version: int,
    ) -> Self:
        assert spec.shuffle
        return cls(
            versions={"stage": stage_version, "order": ORDER_VERSION},
            seed=spec.shuffle.seed,
            inputs=[Input(file.key, file.records, file.bytes) for file in inputs],
            sources=[each._replace(name="") for each in weighted_sources([file.source for file in inputs], sources)],
            features=list(spec.recipe.features(vocab_size)),
            record_format=spec.record_format,
            fixed_batch_size=record_order_of(spec.recipe).get("batch_size"),
        )

    def key(self) -> str:
        # The inputs' keys cover the features and the format.
        return key_of(self.model_dump(mode="json", include={"versions", "seed", "inputs", "sources"}))

    def split_in(self, output: Output) -> Split:
        paths = (output.shards.path(each.key) for each in self.inputs)
        files = [
            StoredFile(path, each.records, each.bytes, path) for path, each in zip(paths, self.inputs, strict=True)
        ]
        return Split(files, self.features, self.record_format, self.fixed_batch_size, self.sources)


def epoch_path(output: Output, key: str) -> str:
    return output.in_store("epochs", f"{key}.json")
