"""Which record files a corpus should give, and which of them the store has."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

from pretrain_ops.containers import container_for
from pretrain_ops.pipeline.generate.shard_counts import ShardCounts
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.recipes.base import Part
from pretrain_ops.recipes.protocols import NamesDocuments
from pretrain_ops.spec import Spec
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import SIDECAR_VERSION, Sidecar, stored_key
from pretrain_ops.tokenization.loading import load_stored


@dataclass(frozen=True)
class Survey:
    corpus: SplitCorpus
    versions: dict[str, str]
    parts_by_shard: list[dict[str, Part]]
    """The record files of each shard, by their keys."""
    sidecars: dict[str, Sidecar]

    @cached_property
    def keys(self) -> list[str]:
        return sorted({key for parts in self.parts_by_shard for key in parts})

    @cached_property
    def missing(self) -> dict[int, list[str]]:
        """The keys that the store lacks, by the index of their shard."""
        lacking = ([key for key in parts if key not in self.sidecars] for parts in self.parts_by_shard)
        return {index: keys for index, keys in enumerate(lacking) if keys}

    @property
    def counts(self) -> ShardCounts:
        total = len(self.parts_by_shard)
        return ShardCounts(total=total, built=len(self.missing), reused=total - len(self.missing))


def record_versions(spec: Spec, tokenizer: TokenizerFile) -> dict[str, str]:
    """Return the versions of the code and the libraries that decide the records' bytes."""
    recipe, model = spec.recipe, load_stored(Output(spec.output).tokenizer_path(tokenizer.name), tokenizer.key)
    versions = {"recipe": str(recipe.output_version), "unicode": unicodedata.unidata_version, **recipe.versions()}
    return versions | model.versions() | container_for(spec.record_format).versions()


def survey_store(spec: Spec, corpus: SplitCorpus) -> Survey:
    recipe, output, tokenizer = spec.recipe, Output(spec.output), corpus.tokenizer
    versions, container = record_versions(spec, tokenizer), container_for(spec.record_format)
    common = {
        name: key_of([versions | spec.record_format_key(), own.output_settings(), tokenizer.key, tokenizer.special_ids])
        for name, own in corpus.recipes(spec).items()
    }
    if isinstance(recipe, NamesDocuments):
        common = {name: key_of([key, name]) for name, key in common.items()}
    parts_by_shard = [
        {
            stored_key(key_of([common[shard.source], shard.identity, part.split, part.seed]), container.suffix): part
            for part in corpus.parts(recipe, index)
        }
        for index, shard in enumerate(corpus.shards)
    ]
    # Speech and video have no text to count, so an old sidecar says all that a new one would.
    least_version = SIDECAR_VERSION if spec.tokenizer else 0
    sidecars = output.shards.find_all({key for parts in parts_by_shard for key in parts}, least_version)
    return Survey(corpus, versions, parts_by_shard, sidecars)
