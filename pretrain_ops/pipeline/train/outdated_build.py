"""Warning before a training if a new build would differ from the one that is trained on."""

import logging
from collections.abc import Mapping
from typing import Any

from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.pipeline.experiments import settings_key
from pretrain_ops.pipeline.train.corpus_changes import corpus_changes
from pretrain_ops.pipeline.validate.corpus_size_check import has_same_paths
from pretrain_ops.recipes.protocols import PreparesCorpus
from pretrain_ops.spec import Spec
from pretrain_ops.spec.corpus import SCRIPTS_STRUCTURE
from pretrain_ops.storage import files
from pretrain_ops.store.history import last_description, last_publication
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.store.manifest import Manifest, curation_lists
from pretrain_ops.store.output import Build, Output
from pretrain_ops.tokenization.loading import load_given, open_tokenizer

logger = logging.getLogger(__name__)

# These settings do not change what a model learns.
_IGNORED = ("shard_mb", "on_error")


def warn_if_outdated(spec: Spec, build: Build) -> None:
    output = Output(spec.output)
    built, publication = last_description(output, build) or build.manifest(), last_publication(output, build)
    if _is_of_another_release(spec, built):
        logger.warning(
            "Build %s was made by another release, and this release may write different %s records for the same spec. "
            "Training uses the existing build. To train on new records, run `pretrain-ops build` first.",
            *(build.id, spec.recipe.kind),
        )
    if settings_key(spec) not in publication.read_at_by_settings and (differences := setting_differences(spec, built)):
        logger.warning(
            "The build was made with other settings than the spec now has (%s). Training uses the existing build. "
            "To train with the new settings, run `pretrain-ops build` first. Ignore this if files have only moved.",
            "; ".join(differences),
        )
    try:
        changes = corpus_changes(spec, built, publication.corpus_read_at)
    except (PretrainOpsError, OSError) as error:  # A machine that only trains need not see the corpus.
        logger.warning("The corpus may have changed since build %s, but cannot be compared: %s", build.id, error)
        return
    if changes:
        logger.warning(
            "The corpus has changed since build %s: %s. "
            "Training uses the existing build. To train on the current corpus, run `pretrain-ops build` first.",
            *(build.id, "; ".join(changes)),
        )


def setting_differences(spec: Spec, built: Manifest) -> list[str]:
    """Return lines like "seq_len 128, not 512". A key that the build's release did not have is no difference."""
    wanted, had = _flattened(spec.data_settings()), _flattened(built.spec)
    wanted["shuffle.seed"], had["shuffle.seed"] = (
        each.shuffle.seed if each.shuffle else None for each in (spec, built)
    )
    given = spec.recipe.model_dump(exclude_defaults=True).keys()
    found = spec.recipe.found_settings if isinstance(spec.recipe, PreparesCorpus) else ()
    ignored = {*found, *built.tokenizer.implied_settings} - given
    irrelevant = (*_IGNORED, *(["paths"] if has_same_paths(spec, built) else []))
    ignored |= {f"{spec.corpus.key_prefix(name)}.{key}" for name in spec.corpus.source_names for key in irrelevant}
    if _is_of_another_release(spec, built):  # The first release stored these for a spec that left them out.
        defaults = (key for key, value in SCRIPTS_STRUCTURE.items() if had.get(f"corpus.{key}") == value)
        ignored |= {f"corpus.{key}" for key in defaults if wanted.get(f"corpus.{key}") == "auto"}
    keys = [key for key in wanted if key in had and key not in ignored and had[key] != wanted[key]]
    if spec.tokenizer and built.tokenizer.key and any(key == "tokenizer.path" or wanted[key] is None for key in keys):
        wanted |= _settings_from_tokenizer(spec, built)
    return [f"{key} {had[key]}, not {wanted[key]}" for key in keys if had[key] != wanted[key]]


def _is_of_another_release(spec: Spec, built: Manifest) -> bool:
    is_same_kind = built.spec["recipe"]["kind"] == spec.recipe.kind
    return is_same_kind and built.versions["recipe"] != str(spec.recipe.output_version)


def _settings_from_tokenizer(spec: Spec, built: Manifest) -> dict[str, Any]:
    """Return what a new build would choose for open settings, and the old path of a tokenizer that has only moved."""
    try:
        if spec.tokenizer_path:
            tokenizer = load_given(spec.tokenizer_path, spec.recipe.tokenizer_kinds)
        else:
            stored = Output(spec.output).tokenizer_path(built.tokenizer.name)
            tokenizer = open_tokenizer(files.read_bytes(stored), stored, spec.recipe.tokenizer_kinds)
            tokenizer.is_trained_here = True
        settings = spec.recipe.implied_settings(tokenizer, spec.corpus.model_dump())
    except (PretrainOpsError, OSError) as error:  # A machine that only trains need not have it.
        logger.info("The spec's tokenizer cannot be compared with the build's: %s", error)
        return {}
    if spec.tokenizer_path and key_of_bytes(tokenizer.content) == built.tokenizer.key:
        settings["tokenizer.path"] = built.spec["tokenizer"]["path"]
    return settings


def _flattened(blocks: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings by dotted key. The recipe's keys have no prefix, as in a trainer's flags."""
    sources = {f"corpus.sources.{name}": each for name, each in blocks["corpus"].get("sources", {}).items()}
    others = (sources or {"corpus": blocks["corpus"]}) | {"tokenizer": blocks["tokenizer"] or {}}
    dotted = {f"{place}.{key}": value for place, block in others.items() for key, value in block.items()}
    return dict(blocks["recipe"]) | dotted | curation_lists(blocks)
