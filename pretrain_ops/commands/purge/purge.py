"""Deciding what a purge removes, and whether it may."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext

from pretrain_ops.commands.builds import built_output
from pretrain_ops.commands.purge.removal import remove_found
from pretrain_ops.commands.purge.search import Holding, Search
from pretrain_ops.curation.blocklist import Blocklist
from pretrain_ops.documents.purged import Purged, load_purged
from pretrain_ops.errors import InputError, RunError
from pretrain_ops.pipeline.takedowns import blocklists
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.storage.leases import Busy
from pretrain_ops.storage.locations import anchored
from pretrain_ops.store.claims import all_claims
from pretrain_ops.store.history import last_publication
from pretrain_ops.store.latest import latest_build
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import alone
from pretrain_ops.store.reader_lock import is_being_read
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.trainings import read_trainings

MOST_NAMED = 10


class Purge(Stored):
    documents: list[str]
    """The ids of the listed documents that the output knows."""
    copies: list[str]
    """The ids of their copies and near copies, whose stored text goes too."""
    unused_lists: list[str]
    """The blocklists of single sources, on which a purge does not act."""
    unmatched: list[str]
    """The lines of the blocklists that match no document."""
    removed_builds: list[str]
    reasons: dict[str, str]
    """Why each of those builds is removed."""
    latest: str | None
    """The build that `LATEST` names afterwards."""
    models: list[str]
    uncertain_models: list[str]
    """The models whose build is gone or could not be searched."""
    problems: list[str]
    """In a dry run, the problems that would stop the real purge."""
    left: Sequence[str] = ()
    """Files in the folders of removed builds that we do not know to be ours."""


def purge(spec: Spec, dry_run: bool = False, with_copies: bool = True) -> Purge:
    steps = blocklists(spec)
    unused = {step.path for step in spec.curation_steps if isinstance(step, Blocklist)} - {step.path for step in steps}
    if unused and not steps:
        raise InputError(
            f"purge does not act on the blocklist of a single source. Move {min(unused)} to the spec's own `curate`."
        )
    if not steps:
        raise InputError("The spec has no blocklist for all sources. Add `curate: [{blocklist: {path: FILE}}]`.")
    if not (lines := {line: keys for step in steps for line, keys in step.lines().items()}):
        raise InputError(f"{steps[0].path} lists nothing. Add the ids, URLs or domains to take down.")
    output = built_output(spec)
    try:
        with nullcontext() if dry_run else alone(output):
            listed = (load_purged(output) or Purged()).extended({key for keys in lines.values() for key in keys})
            search = Search(spec, listed, with_copies)
            dirty = {build: holding for build, holding in search.holdings.items() if any(holding)}
            kept = [build for build in search.holdings if build not in dirty]
            own = [build for build in search.holdings if not last_publication(output, build).is_experiment]
            choices = [latest_build(output), *(own or search.holdings)]
            latest = next((build for build in choices if build in kept), None)
            problems = [*_without_clean_build(dirty, own or list(search.holdings), latest), *_in_use(spec, dirty)]
            models = _models(output, dirty, kept)
            result = Purge(
                documents=sorted(search.ids),
                copies=sorted(search.copy_ids),
                unused_lists=sorted(unused),
                unmatched=[line for line, keys in lines.items() if keys.isdisjoint(search.matched_keys)],
                removed_builds=[build.id for build in dirty],
                reasons={build.id: _reason(holding) for build, holding in dirty.items()},
                latest=latest.id if latest else None,
                models=list(models),
                uncertain_models=[model for model, is_certain in models.items() if not is_certain],
                problems=problems,
            )
            if dry_run:
                return result
            if problems:
                raise InputError(" ".join(["Nothing was removed.", *problems]))
            remove_found(spec, search, kept, latest)
            return result.model_copy(update={"left": _left_over(output, kept)})
    except Busy as error:
        raise RunError(f"Nothing was removed. {error} Run purge when it has ended.") from error


def some_of(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(map(repr, names[:MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def _reason(holding: Holding) -> str:
    if holding.listed or not holding.copies:
        return f"it holds {some_of(holding.listed)}" if holding.listed else holding.doubt
    return f"it holds a copy or near copy under another id: {some_of(holding.copies)}"


def _without_clean_build(dirty: Mapping[Build, Holding], own: Sequence[Build], latest: Build | None) -> Iterator[str]:
    if not (own and (holding := dirty.get(own[0]))):
        return
    if holding.copies and not holding.listed:
        yield (
            f"The newest build, {own[0].id}, is not clean: {_reason(holding)}. Add those ids to the blocklist and "
            "build again, or leave copies alone with --keep-copies."
        )
    elif not latest:
        yield f"No clean build can replace {own[0].id}: {_reason(holding)}. Run `pretrain-ops build` first."


def _in_use(spec: Spec, dirty: Collection[Build]) -> Iterator[str]:
    output = Output(spec.output)
    claims = all_claims(output).values()
    training = {each for it in claims if it.lock and files.is_locked(output.in_store(it.lock)) for each in it.builds}
    for build in dirty:
        if build.id in training or is_being_read(output, build):
            yield f"Build {build.id} is being trained on or read. Stop that first."
    if spec.runner.kind != "local" and any(claim.text and claim.by_task for claim in claims):
        yield "An Airflow run is unfinished, and its job may still store text. Wait for it, or run `gc --unfinished`."


def _models(output: Output, dirty: Mapping[Build, Holding], kept: Collection[Build]) -> dict[str, bool]:
    """Return each model that no clean build accounts for, and whether it surely was trained on such a document."""

    def records_id(build: Build) -> str:
        return last_publication(output, build).records_id or build.id

    clean = set(map(records_id, kept))
    holding = {records_id(build) for build, each in dirty.items() if each.in_records}
    clean |= {records_id(build) for build, each in dirty.items() if not each.in_records and not each.doubt}
    models: dict[str, bool] = {}
    for training in sorted(read_trainings(output).values(), key=lambda each: each.started_at):
        start = anchored(training.started_from, output.path) if training.started_from else ""
        if training.records_id not in clean or start in models:
            models[training.model_dir] = training.records_id in holding or models.get(start, False)
    return models


def _left_over(output: Output, kept: Collection[Build]) -> list[str]:
    folder, ids = files.join(output.path, "builds"), {build.id for build in kept}
    others = (files.join(folder, name) for name in files.list_names(folder) if name not in ids)
    return [files.join(other, name) for other in others if not files.is_file(other) for name, _ in files.walk(other)]
