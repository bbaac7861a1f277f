"""Verifying a build and starting its trainer."""

import functools
import logging
from collections.abc import Callable

from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.pipeline.experiments import experiment_build
from pretrain_ops.pipeline.takedowns import refuse_blocklisted
from pretrain_ops.pipeline.train.outdated_build import setting_differences, warn_if_outdated
from pretrain_ops.pipeline.train.training_runs import TrainingRun
from pretrain_ops.pipeline.validate.folder_checks import changed_files, folder_problems
from pretrain_ops.pipeline.validate.link_build_files import add_records_folder
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.spec import Spec
from pretrain_ops.spec.training import FLAGS, CommandTraining, TrainerSettings
from pretrain_ops.spec.transformers import vertex_job_of
from pretrain_ops.store.history import last_description, mended_manifest
from pretrain_ops.store.latest import latest_build, mend_latest
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build, Output
from pretrain_ops.training import plan_run
from pretrain_ops.training.checkpoints import Checkpoint, Checkpoints, ModelDescription
from pretrain_ops.training.command import prepare_command
from pretrain_ops.training.command_checks import MODEL_DIR, check_experiment
from pretrain_ops.training.job import TrainingData, TrainingResult

logger = logging.getLogger(__name__)


def launch_training(
    spec: Spec, build: Build | None = None, *, is_experiment: bool = False, has_own_model_dir: bool = False
) -> TrainingResult:
    """Train on a build, by default the latest. The data is described by the build's manifest, not by the spec."""
    settings, build = _settings_of(spec), build or _latest_build(spec)
    refuse_blocklisted(spec, build)
    run = TrainingRun(spec, settings, build, is_experiment, has_own_model_dir)
    return run.run(functools.partial(_prepare, spec, build, is_experiment))


def find_experiment(spec: Spec) -> Build:
    """Return the build that `build` made with the same overrides, or the latest if that has these settings."""
    _settings_of(spec)
    if build := experiment_build(spec):
        return build
    output, latest = Output(spec.output), _latest_build(spec)
    if differences := setting_differences(spec, last_description(output, latest) or latest.manifest()):
        raise InputError(
            f"{spec.output} has no build of this experiment (the latest has {'; '.join(differences)}). "
            "Run `pretrain-ops build` with the same --set options first."
        )
    return latest


def _prepare(
    spec: Spec, build: Build, is_experiment: bool, model_dir: str, start_from: str | None
) -> Callable[[], TrainingResult]:
    settings, manifest = _settings_of(spec), mended_manifest(Output(spec.output), build)
    recipe = recipe_of(manifest)
    warn_if_outdated(spec, build)
    if isinstance(settings, CommandTraining):
        command = prepare_command(settings, build, manifest, model_dir, start_from)
        if is_experiment:
            check_experiment(settings, recipe, reads_flag_files=True)
            if not any(word == FLAGS or MODEL_DIR in word for word in settings.command):
                logger.warning(
                    "training.command has no %s, so this experiment may write over the spec's own model.", MODEL_DIR
                )
        add_records_folder(build, manifest, recipe)
        _verify(build, manifest, recipe)
        return command.run
    run = plan_run(settings, TrainingData.of(build, manifest, start_from), model_dir)
    if (job := vertex_job_of(settings)) and not run.is_finished:
        from pretrain_ops.pipeline.train.vertex_training import train_on_vertex

        _verify(build, manifest, recipe)
        return functools.partial(train_on_vertex, spec, job, run)
    run.prepare_machine()
    _verify(build, manifest, recipe)
    return run.train


def find_model_dir(spec: Spec, build: Build | None = None) -> str:
    """Return the folder of the spec's model for a build, by default the latest. It may be an earlier build's."""
    settings = _settings_of(spec)
    if settings.model_dir and not (build or latest_build(Output(spec.output))):
        return settings.model_dir
    return TrainingRun(spec, settings, build or _latest_build(spec)).find_model()


def newest_checkpoint(model_dir: str) -> tuple[Checkpoint, ModelDescription]:
    checkpoint = Checkpoints(model_dir).newest()
    if not checkpoint or not checkpoint.model:
        raise InputError(
            f"{model_dir} has no checkpoint to export. Run `pretrain-ops train` first, with the same --set options, "
            "or name another run's folder with --set training.model_dir=FOLDER."
        )
    return checkpoint, checkpoint.model


def _settings_of(spec: Spec) -> TrainerSettings | CommandTraining:
    if spec.training is None:
        raise InputError("The spec has no `training` block. Add one, like {kind: builtin, model: tiny, steps: 100}.")
    assert isinstance(spec.training, TrainerSettings | CommandTraining)
    return spec.training


def _latest_build(spec: Spec) -> Build:
    if build := mend_latest(Output(spec.output)):
        return build
    raise InputError(f"{spec.output} has no validated build to train on. Run `pretrain-ops build` first.")


def _verify(build: Build, manifest: Manifest, recipe: Recipe) -> None:
    if problems := [*changed_files(build, manifest), *folder_problems(build, manifest, recipe)]:
        raise ValidationError(
            f"Refusing to train: build {manifest.build_id} has changed since it was validated. "
            "Remove any file that was added, and run `pretrain-ops build` to restore the others.",
            problems,
        )
