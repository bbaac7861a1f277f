"""`gc` and `keep`: decide which builds stay, and remove what each stage says that they do not need."""

import logging
import time
from collections.abc import Mapping, Sequence

from pretrain_ops.errors import InputError, PretrainOpsError
from pretrain_ops.progress import format_size, plural
from pretrain_ops.recipes import recipe_of
from pretrain_ops.retention.ownership import SECONDS_KEPT, Needs, Owner
from pretrain_ops.retention.removal import RUN_FOLDERS, Removal, contents_of, half_written_files
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.leases import Busy
from pretrain_ops.store.claims import Claim, all_claims, release
from pretrain_ops.store.history import (
    Publication,
    history_files,
    mended_manifest,
    publications,
    published_manifest,
)
from pretrain_ops.store.latest import latest_build, mend_latest, newest_own_build
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import alone, build_locks
from pretrain_ops.store.pins import pinned_ids, read_hold
from pretrain_ops.store.reader_lock import is_being_read
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.unfinished_builds import Contents, forget_contents, unfinished_builds

logger = logging.getLogger(__name__)


class Collected(Stored):
    removed_builds: Sequence[str] = ()
    kept_builds: Sequence[str] = ()
    files: int = 0
    bytes: int = 0
    unfinished_runs: int = 0
    """The number of unfinished runs whose files gc left in place."""
    postponed: str | None = None
    """The reason why nothing was removed, if gc had to wait."""

    def __str__(self) -> str:
        if self.postponed:
            return f"Nothing was removed. {self.postponed} Run gc when it has ended."
        return (
            f"Removed {plural(len(self.removed_builds), 'build')} and {plural(self.files, 'file')}, which frees "
            f"{format_size(self.bytes)}; kept {plural(len(self.kept_builds), 'build')}."
        )


def collect_garbage(
    spec: Spec, stages: Sequence[Owner], with_unfinished: bool = False, is_experiment: bool = False
) -> Collected:
    output = Output(spec.output)
    if not files.exists(output.in_store()):
        raise InputError(f"{output.path} has no store, so nothing was built there. Check the spec's output.")
    try:
        with alone(output):
            return _collect(spec, stages, _live_claims(output, 0 if with_unfinished else SECONDS_KEPT), is_experiment)
    except Busy as error:
        return Collected(postponed=str(error))


def tidy_up(
    spec: Spec,
    stages: Sequence[Owner],
    build_id: str,
    *,
    supersedes_commands: bool = False,
    is_experiment: bool = False,
) -> None:
    """Apply `keep` after a build. A fault here does not fail that build, and it stays even if it is not the newest."""
    try:
        _tidy_up(spec, stages, build_id, supersedes_commands, is_experiment)
    except Busy:
        logger.info("Another build is running. The last one to end tidies up.")
    except (PretrainOpsError, OSError) as error:
        logger.warning("Old files could not be removed: %s", error)


def _tidy_up(
    spec: Spec, stages: Sequence[Owner], build_id: str, supersedes_commands: bool, is_experiment: bool
) -> None:
    output = Output(spec.output)
    claims = all_claims(output) if supersedes_commands else {}
    abandoned = [name for name, claim in claims.items() if not claim.by_task and not claim.lock]
    may_have_been_killed = store_for(output.path).leaves_partial_files and build_locks(output)
    temporary = [file.location for stage in stages for file in stage.temporary_files(spec)]
    if not (spec.keep or abandoned or may_have_been_killed or temporary):
        return
    with alone(output):
        Removal().remove(temporary)
        for name in abandoned:
            release(output, name)
        if not spec.keep:
            Removal().remove(half_written_files(output, stages))
        elif (collected := _collect(spec, stages, _live_claims(output, SECONDS_KEPT), is_experiment, build_id)).files:
            logger.info("%s", collected)


def _collect(
    spec: Spec, stages: Sequence[Owner], claims: Sequence[Claim], is_experiment: bool, spared_id: str | None = None
) -> Collected:
    """Remove old builds. An experiment removes none of the spec's own, since it cannot tell what the spec needs."""
    output = Output(spec.output)
    latest, published = mend_latest(output), publications(output)
    spared = {spared_id, *pinned_ids(output), *(build_id for claim in claims for build_id in claim.builds)}
    # Experiments are counted apart, so that a day of them does not push out the nightly builds.
    own = {build: each for build, each in published.items() if not each.is_experiment}
    experiments = {build: each for build, each in published.items() if each.is_experiment}
    newest = {*_newest(own, None if is_experiment else spec.keep), *_newest(experiments, spec.keep)}
    kept = [
        build
        for build in published
        if build in newest or build == latest or build.id in spared or is_being_read(output, build)
    ]
    return keep_only(spec, stages, kept, claims, is_experiment)


def keep_only(
    spec: Spec,
    stages: Sequence[Owner],
    kept: Sequence[Build],
    claims: Sequence[Claim] = (),
    is_experiment: bool = False,
) -> Collected:
    """Remove every other build, and all that neither these builds nor the claims need. The caller keeps builds out."""
    output = Output(spec.output)
    # This comes before any removal, since a manifest that cannot be read must stop all of them.
    needed = {key for build in kept for key in mended_manifest(output, build).stored_keys}
    needed.update(key for claim in claims for key in claim.records)

    removal, old = Removal(), [build for build in publications(output) if build not in kept]
    removal.remove(half_written_files(output, stages))
    for build in old:
        # Without a manifest we cannot tell our files from the user's, so the folder is left, and named in the log.
        manifest = published_manifest(output, build)
        (contents_of(manifest, recipe_of(manifest)) if manifest else Contents(names=[])).note(output, build)
        removal.remove([build.manifest_path])
    for build, contents in unfinished_builds(output).items():
        if not build.is_published():
            removal.remove(history_files(output, build))
            _remove_contents(build, contents, removal)
        forget_contents(output, build)
    output.shards.keep_validated(needed)
    # The nights go on under a hold, and need the text of their own corpus.
    current = newest_own_build(output) if read_hold(output) else latest_build(output)
    needs = Needs(spec, is_experiment, builds=kept, latest=current, claims=claims, record_keys=needed)
    unneeded = [file for stage in stages for file in stage.unneeded_files(needs)]
    unneeded += [file for folder in RUN_FOLDERS for file in folder.expired(output)]
    removal.remove([file.location for file in unneeded])
    return Collected(
        removed_builds=[build.id for build in old],
        kept_builds=[build.id for build in kept],
        unfinished_runs=len(claims),
        files=removal.files,
        bytes=removal.bytes,
    )


def _newest(published: Mapping[Build, Publication], count: int | None) -> list[Build]:
    """Choose which builds stay. One whose records a newer build also has, as after a rename, is the first to go."""
    by_records: dict[str, Build] = {}
    for build, publication in published.items():
        by_records.setdefault(publication.records_id or build.id, build)
    return list(dict.fromkeys([*by_records.values(), *published]))[:count]


def _live_claims(output: Output, seconds_kept: float) -> list[Claim]:
    """Return the claims that still hold, and release the others."""
    live = []
    for name, claim in all_claims(output).items():
        # The `train` command resumes only the latest build, which stays anyway.
        is_awaited = claim.by_task or not claim.lock
        if claim.lock and files.is_locked(output.in_store(claim.lock)):
            claim.model_copy(update={"made": time.time()}).make(output, name)  # For a retry, however late it fails.
        elif not is_awaited or time.time() - claim.made >= seconds_kept:
            release(output, name)
            continue
        live.append(claim)
    return live


def _remove_contents(build: Build, contents: Contents, removal: Removal) -> None:
    inside = [name for name in contents.names if ".." not in name.split("/")]
    removal.remove([files.join(build.path, name) for name in inside])
    files.remove_empty_folders(build.path)
    if files.exists(build.path):
        logger.warning("%s stays, since it holds files that we do not know to be ours.", build.path)
