"""Explaining a rebuild by how its inputs differ from those of the latest build."""

from collections.abc import Iterator, Mapping
from typing import Any

from pretrain_ops.pipeline.generate.file_changes import FileChanges
from pretrain_ops.pipeline.generate.missing_records import Survey
from pretrain_ops.pipeline.generate.shard_counts import ShardCounts
from pretrain_ops.report.summary import shown
from pretrain_ops.spec import Spec
from pretrain_ops.store.latest import latest_description
from pretrain_ops.store.manifest import DEFAULT_SOURCE, Manifest, curation_lists, source_blocks
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored


class Causes(Stored):
    previous_build: str | None
    changes: list[str]
    damaged_shards: int = 0

    def reasons(self, shards: ShardCounts) -> list[str]:
        """Return lines like "3 of 120 shards: corpus/b.txt changed"."""
        lines = []
        if self.changes:
            lines.append(f"{_scope(shards.built - self.damaged_shards, shards.total)}: {'; '.join(self.changes)}")
        if self.damaged_shards:
            lines.append(f"{_scope(self.damaged_shards, shards.total)}: record files were missing or damaged")
        return lines or [f"{_scope(shards.built, shards.total)}: nothing changed"]


def _scope(built: int, total: int) -> str:
    return "all" if built == total else f"{built:,} of {total:,} shards"


def find_causes(spec: Spec, survey: Survey) -> Causes:
    previous = latest_description(Output(spec.output))
    if previous is None:
        resumed = f", but the store already has {survey.counts.reused:,}" if survey.counts.reused else ""
        return Causes(previous_build=None, changes=[f"there is no earlier build{resumed}"])
    had = {file.key for file in previous.shard_files}
    damaged = sum(had.issuperset(keys) for keys in survey.missing.values())
    # Sources may share a file, which is then named once.
    changes = list(dict.fromkeys([*_setting_changes(spec, survey, previous), *_file_changes(spec, survey, previous)]))
    if not changes and [file.key for file in previous.shard_files] != _keys_by_pass(survey):
        changes = ["the code that reads the corpus or writes the records changed"]
    changes += _differences({"shuffle.seed": _seed_of(previous)}, {"shuffle.seed": _seed_of(spec)})
    lost_key = next((keys[0] for keys in survey.missing.values() if had.issuperset(keys)), None)
    if lost_key and Output(spec.output).shards.is_outdated(lost_key):
        changes, damaged = [*changes, "an earlier release did not count their text"], 0
    return Causes(previous_build=previous.build_id, changes=changes, damaged_shards=damaged)


def _seed_of(settings: Spec | Manifest) -> int | None:
    return settings.shuffle.seed if settings.shuffle else None


def _file_changes(spec: Spec, survey: Survey, previous: Manifest) -> Iterator[str]:
    """A source that is new or gone has a reason of its own, so its files are not listed."""
    before, now = previous.spec, spec.data_settings()
    had, has = source_blocks(before["corpus"]), source_blocks(now["corpus"])
    is_recipe_alike = not any(_differences(before["recipe"], now["recipe"]))
    is_curation_alike = curation_lists(before) == curation_lists(now)
    for name in (name for name in has if name in had):
        changes = FileChanges(
            [file for file in previous.inputs if file.source == name],
            [file for file in survey.corpus.inputs if file.source == name],
            spec.folder,
            is_recipe_alike and is_curation_alike and not any(_reading_changes(had[name], has[name])),
        )
        # A rename seldom changes records, so it is named only if the text is the same.
        yield from list(changes.of_text()) or changes.of_names()


def _keys_by_pass(survey: Survey) -> list[str]:
    parts = [(part.pass_id, key) for parts in survey.parts_by_shard for key, part in parts.items()]
    return [key for _, key in sorted(parts, key=lambda each: each[0])]


def _setting_changes(spec: Spec, survey: Survey, previous: Manifest) -> Iterator[str]:
    before, now = previous.spec, spec.data_settings()
    if before["recipe"]["kind"] != spec.recipe.kind:
        yield f"recipe {before['recipe']['kind']} → {spec.recipe.kind}"
        return
    yield from _differences(before["recipe"], now["recipe"])
    if previous.record_format != spec.record_format:
        yield f"record_format {previous.record_format} → {spec.record_format}"
    yield from _source_changes(source_blocks(before["corpus"]), source_blocks(now["corpus"]))
    yield from _curation_changes(spec, survey, previous)
    if previous.tokenizer.key != survey.corpus.tokenizer.key:
        yield "the tokenizer changed"
    others = survey.corpus.other_inputs
    yield from (f"{name} changed" for name, key in others.items() if previous.other_inputs.get(name, key) != key)
    yield from _differences(previous.versions, survey.versions, "the version of ")


def _curation_changes(spec: Spec, survey: Survey, previous: Manifest) -> Iterator[str]:
    before, now = curation_lists(previous.spec), curation_lists(spec.data_settings())
    for key in (key for key in now if key in before):
        old, new = ([item for entry in lists[key] for item in entry.items()] for lists in (before, now))
        names = [{key: [kind for kind, _ in each]} for each in (old, new)]
        if names[0] != names[1]:
            yield from _differences(names[0], names[1])
        else:
            for (kind, had), (_, has) in zip(old, new, strict=True):
                yield from _differences(had, has, f"{kind}.")
    if previous.curation and (funnel := survey.corpus.funnel):
        yield from (
            f"{name} changed" for name, key in funnel.inputs.items() if previous.curation.inputs.get(name, key) != key
        )


def _source_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"source {name} added" for name in now if name not in before)
    yield from (f"source {name} removed" for name in before if name not in now)
    shared = [name for name in now if name in before]
    if shared != [name for name in before if name in now]:
        yield "the sources are in another order"
    for name in shared:
        prefix = "" if name == DEFAULT_SOURCE else f"{name}."
        yield from _reading_changes(before[name], now[name], prefix)
        yield from _differences({name: before[name].get("weight")}, {name: now[name].get("weight")}, "the weight of ")


def _reading_changes(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    reading_keys = {key: value for key, value in now.items() if key not in ("paths", "curate", "weight")}
    return _differences(before, reading_keys, prefix)


def _differences(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in now.items():
        if name in before and before[name] != value:
            yield f"{prefix}{name} {shown(before[name])} → {shown(value)}"
