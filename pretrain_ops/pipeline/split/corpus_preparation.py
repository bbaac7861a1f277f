"""The end of `split_corpus` for a recipe with a corpus-wide step. Its result is kept while its inputs stay."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from pretrain_ops.documents.listing import current_fingerprint
from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.split.scans import scans_folder
from pretrain_ops.progress import findings, still_working
from pretrain_ops.recipes.preparation import Preparation, SourceFiles, WholeCorpus
from pretrain_ops.recipes.protocols import PreparesCorpus
from pretrain_ops.sharding.shards import Shard, read_shard
from pretrain_ops.sharding.stored_blocks import keep_bytes, stored_block
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.latest import latest_description
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)


class KeptPreparation(Stored):
    inputs_key: str | None
    kept: dict[str, Any]
    result: Preparation

    def stored_blocks(self, text_folder: str) -> list[str]:
        return [stored_block(text_folder, name) for name in self.result.attachments]

    def agrees_with(self, kept: dict[str, Any]) -> bool:
        """Tell whether this result still applies. It does if the next build keeps exactly what this one found."""
        as_found = all(self.result.settings.get(key) == value for key, value in kept.items())
        return self.kept == kept or (as_found and self.kept.keys() <= kept.keys())


def preparation_path(spec: Spec) -> str:
    """The recipe's settings are not in the name, since `gc` has no tokenizer to settle them with."""
    readings = [files.base_name(scans_folder(own)) for own in spec.by_source().values()]
    return Output(spec.output).in_store("prepared", f"{key_of(readings)}.json")


def load_preparation(spec: Spec) -> KeptPreparation | None:
    location = preparation_path(spec)
    try:
        return KeptPreparation.load(location) if files.exists(location) else None
    except ValidationError:
        logger.warning("%s is damaged, so the corpus is read again.", location)
        return None


def prepare_corpus(spec: Spec, sources: Mapping[str, SourceFiles], shards: Sequence[Shard]) -> Preparation | None:
    recipe, output = spec.recipe, Output(spec.output)
    if not isinstance(recipe, PreparesCorpus):
        return None
    latest = latest_description(output)
    is_same_kind = latest and latest.spec["recipe"]["kind"] == recipe.kind
    kept = recipe.kept_settings(latest.spec, spec.corpus.model_dump(mode="json")) if latest and is_same_kind else {}
    fingerprints = [file.fingerprint for source in sources.values() for file in source.files]
    fingerprints += map(current_fingerprint, recipe.other_inputs())
    contents = [[shard.content, shard.source, shard.split] for shard in shards]
    inputs = [recipe.model_dump(mode="json"), recipe.output_version, fingerprints, contents]
    inputs_key = key_of(inputs) if all(fingerprints) else None

    last = load_preparation(spec)
    is_current = last and inputs_key and last.inputs_key == inputs_key and last.agrees_with(kept)
    if not (last and is_current and all(map(files.exists, last.stored_blocks(output.text_folder)))):
        with still_working("Reading the corpus as a whole"):
            result = recipe.prepare_corpus(_whole_corpus(spec, sources, shards, kept))
        last = KeptPreparation(inputs_key=inputs_key, kept=kept, result=result)
        files.write_bytes(preparation_path(spec), last.to_json())
    for warning in last.result.warnings:
        findings.warning("%s", warning)
    return last.result


def _whole_corpus(
    spec: Spec, sources: Mapping[str, SourceFiles], shards: Sequence[Shard], kept: dict[str, Any]
) -> WholeCorpus:
    folder = Output(spec.output).text_folder
    return WholeCorpus(
        sources=sources,
        shards=shards,
        kept=kept,
        read=lambda shard: read_shard(shard, folder),
        keep=lambda attachment: keep_bytes(folder, attachment),
    )
