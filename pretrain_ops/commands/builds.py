"""`pin`, `unpin`, `rollback` and `promote`: a user's choices among the builds of an output."""

from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.pipeline.takedowns import refuse_blocklisted
from pretrain_ops.pipeline.validate.folder_checks import missing_files
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.build_list import build_with_id
from pretrain_ops.store.history import mended_manifest, note_occasion
from pretrain_ops.store.latest import newest_own_build
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import publishing, using
from pretrain_ops.store.pins import set_hold, set_pinned


def built_output(spec: Spec) -> Output:
    """Return the spec's output, or refuse one with no store. A lock would create a folder at a mistyped path."""
    output = Output(spec.output)
    if not files.exists(output.in_store()):
        raise InputError(f"{output.path} has no store, so nothing was built there. Check the spec's output.")
    return output


def pin_build(spec: Spec, build_id: str, is_pinned: bool) -> Build:
    with using(output := built_output(spec)):
        build = build_with_id(output, build_id)
        set_pinned(output, build, is_pinned)
    return build


def roll_back(spec: Spec, build_id: str) -> Build:
    """Move `LATEST` to a build, and hold it there."""
    with using(output := built_output(spec)):
        build = _usable(spec, build_with_id(output, build_id))
        with publishing(output):
            set_hold(output, build)  # First, since the hold overrules `LATEST` if this is killed.
            output.set_latest(build.id)
            note_occasion(output, build, "pretrain-ops rollback")
    return build


def promote_build(spec: Spec, build_id: str | None) -> Build:
    """End any hold, and move `LATEST` to a build, by default the newest that is not an experiment."""
    with using(output := built_output(spec)), publishing(output):
        if not (build := newest_own_build(output) if build_id is None else build_with_id(output, build_id)):
            raise InputError(f"{output.path} has only experiments, or no build at all. Run `pretrain-ops build` first.")
        is_move = output.latest() != build
        output.set_latest(_usable(spec, build).id)
        set_hold(output, None)
        if is_move:
            note_occasion(output, build, "pretrain-ops promote")
    return build


def _usable(spec: Spec, build: Build) -> Build:
    manifest = mended_manifest(Output(spec.output), build)
    if missing := missing_files(build, manifest):
        problems = [f"{path}: it is missing" for path in missing]
        raise ValidationError(
            f"Build {build.id} has missing files, so LATEST was not moved. Choose another build.", problems
        )
    refuse_blocklisted(spec, build)
    return build
