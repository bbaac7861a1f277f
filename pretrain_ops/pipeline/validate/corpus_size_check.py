"""A corpus that has lost files, as with a disk that is not mounted, must not replace a good build."""

import glob
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pretrain_ops.documents import dates
from pretrain_ops.pipeline.experiments import experiment_build
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.progress import format_size, plural
from pretrain_ops.recipes import recipe_of
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.storage.locations import relative
from pretrain_ops.store.history import build_of_date, is_of_later_corpus, last_description, last_publication
from pretrain_ops.store.latest import latest_build
from pretrain_ops.store.manifest import InputFile, Manifest, source_blocks
from pretrain_ops.store.output import Output
from pretrain_ops.store.tally import Tally


def shrink_baselines(spec: Spec, is_experiment: bool, read_at: float) -> dict[str, Manifest]:
    """Return the build to compare each source with. For an experiment that is the last one with the same settings.

    A backfill, or a run that a later one has overtaken, is expected to have less, so it has none. One day's partition
    says nothing of another's size, so a source with `{{ ds }}` is compared only with a build of the same date.
    """
    output = Output(spec.output)
    last = experiment_build(spec) if is_experiment else latest_build(output)
    if last and is_of_later_corpus(last_publication(output, last), math.inf if is_experiment else read_at, spec.date):
        last = None
    same_day = None
    if spec.date:
        same_day = experiment_build(spec, spec.date) if is_experiment else build_of_date(output, spec.date)
    builds = {
        name: same_day if any(map(dates.is_of_one_day, own.corpus.paths)) else last
        for name, own in spec.by_source().items()
    }
    return {name: found for name, build in builds.items() if build and (found := last_description(output, build))}


def shrink_problems(
    spec: Spec, corpus: SplitCorpus, baselines: Mapping[str, Manifest], inputs: Mapping[str, int] | None = None
) -> Iterator[str]:
    """Name each source that has shrunk.

    `inputs` are the tables, talks or rows that each has. Their bytes also shrink with a tighter format.
    """
    for name, own in spec.by_source().items():
        if not (previous := baselines.get(name)):
            continue
        found = [file for file in corpus.inputs if file.source == name]
        size, count = sum(shard.size for shard in corpus.shards if shard.source == name), (inputs or {}).get(name, 0)
        size = corpus.readings[name].text_bytes or size
        earlier = _of_source(previous, name)
        problems = _source_problems(own, found, size, earlier, _text_bytes(previous, name), count)
        yield from map(own.corpus.about, problems)


def _text_bytes(build: Manifest, name: str) -> int:
    """Return the size of a source's text before curation, or that of all sources if the build has none so named."""
    read = build.curation.text_bytes if build.curation else {}
    if name in build.sources or not read:
        return read.get(name) or sum(
            each.end - each.start for shard in _of_source(build, name).shards for each in shard.ranges
        )
    return sum(_text_bytes(build, other) for other in build.sources)


def _of_source(build: Manifest, name: str) -> Manifest:
    """Return what a build says of one source. A new source may have files of any earlier one, so it gets them all."""
    blocks = build.spec["corpus"].get("sources")
    if not blocks:
        return build
    if name not in blocks:
        return build.model_copy(update={"spec": build.spec | {"corpus": {"paths": []}}})
    shards = {file.shard for file in build.shard_files if file.source == name}
    own = {
        "spec": build.spec | {"corpus": blocks[name]},
        "inputs": [file for file in build.inputs if file.source == name],
        "shards": [build.shards[index] for index in shards],
        "tally": Tally(inputs=build.sources[name].inputs),
    }
    return build.model_copy(update=own)


def _source_problems(
    spec: Spec, found: Sequence[InputFile], now: int, previous: Manifest, text_bytes: int, inputs: int
) -> Iterator[str]:
    least = 1 - spec.validation.max_shrink
    if spec.recipe.reader() and inputs and inputs >= least * previous.tally.inputs:
        return
    wanted = _still_wanted(spec, previous, found)
    share = _size(wanted) / (_size(previous.inputs) or 1)
    before = round(share * text_bytes)
    # Other settings may take less text from the same files, so then the files must have shrunk too.
    is_comparable = len(wanted) == len(previous.inputs) and _reads_alike(spec, previous)
    if now < least * before and (is_comparable or _size(found) < least * _size(wanted)):
        yield (
            f"The corpus has shrunk by {1 - now / before:.0%} since build {previous.build_id}, from "
            f"{format_size(before)} in {plural(len(wanted), 'file')} to {format_size(now)} in {len(found):,}. "
            f"That is above validation.max_shrink ({spec.validation.max_shrink:g}). Restore the corpus, or accept it "
            "once with `pretrain-ops build SPEC --set validation.max_shrink=1`."
        )


def has_same_paths(spec: Spec, previous: Manifest) -> bool:
    """Tell whether every source's paths are as they were, also if the corpus and the output were moved together."""

    def paths(settings: dict[str, Any]) -> list[list[str]]:
        return [source["paths"] for source in source_blocks(settings["corpus"]).values()]

    def from_output(settings: dict[str, Any]) -> list[list[str]]:
        return [[relative(path, settings["output"]) for path in each] for each in paths(settings)]

    before, now = previous.spec, spec.data_settings()
    return paths(before) == paths(now) or from_output(before) == from_output(now)


def _still_wanted(spec: Spec, previous: Manifest, found: Sequence[InputFile]) -> list[InputFile]:
    """Return those of the earlier build's files that `corpus.paths` would match if they were there."""
    if has_same_paths(spec, previous):
        return previous.inputs
    if _has_moved(previous.inputs, found):
        # The old names say nothing about the new place. A file that was left behind was left out on purpose.
        contents = {file.content for file in found}
        return [file for file in previous.inputs if file.content in contents or not files.exists(file.path)]
    from fsspec.utils import glob_translate  # Importing fsspec would slow every build's start.

    patterns = [dates.as_glob(path, spec.date) for path in spec.data_settings()["corpus"]["paths"]]
    # A pattern may name a file or a folder, and a name that exists means itself even if it has brackets.
    names, folders = set(patterns), tuple(f"{pattern}/" for pattern in patterns)
    # fsspec refuses `**` inside a name, where the standard glob takes it for `*`.
    wildcards = [re.sub(r"(?<=[^/])\*{2,}|\*{2,}(?=[^/])", "*", each) for each in patterns if glob.has_magic(each)]
    globs = [re.compile(glob_translate(each + below)) for each in wildcards for below in ("", "/**")]

    def is_named(path: str) -> bool:
        return path in names or path.startswith(folders) or any(each.match(path) for each in globs)

    return [file for file in previous.inputs if is_named(file.url or file.path)]


def _has_moved(before: Sequence[InputFile], now: Sequence[InputFile]) -> bool:
    """Tell whether some of the text is at a new path, and gone from its old one."""
    old_paths = {file.path for file in before}
    at_new_paths = {file.content for file in now if file.content and file.path not in old_paths}
    return any(file.content in at_new_paths and not files.exists(file.path) for file in before)


def _reads_alike(spec: Spec, previous: Manifest) -> bool:
    before, now, recipe = previous.spec["corpus"], spec.data_settings()["corpus"], recipe_of(previous)
    same_corpus_keys = all(before.get(key, now[key]) == now[key] for key in now.keys() - {"paths", "shard_mb"})
    same_recipe = recipe.kind == spec.recipe.kind and recipe.reading_settings() == spec.recipe.reading_settings()
    return bool(before["paths"]) and same_corpus_keys and same_recipe


def _size(inputs: Sequence[InputFile]) -> int:
    return sum(file.bytes for file in inputs)
