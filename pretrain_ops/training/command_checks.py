"""Refuse a `command` trainer that would misread the records or overwrite a model."""

from collections.abc import Mapping

from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.flags import parse_flags
from pretrain_ops.recipes.original_script import (
    HasOriginalScript,
    TrainerCall,
    compare_build_flags,
    name_of_records,
)
from pretrain_ops.spec.training import FLAGS, CommandTraining

MODEL_DIR = "{model_dir}"
WEIGHTS = "{weights}"


def check_command(settings: CommandTraining, recipe: Recipe, record_format: str) -> None:
    """Check the command's flags against the recipe. Flags that name files are checked later, against the build."""
    own = [word for word in settings.command[1:] if "flagfile" not in word]
    report = compare_build_flags(recipe, record_format, TrainerCall(own, settings.cwd, complete=False), folder=None)
    refuse_wrong_flags(report.problems)
    data_flags = container_for(record_format).data_flags
    if FLAGS in settings.command and (named := [word for word in own if word.partition("=")[0] in data_flags]):
        raise InputError(
            f"training.command has {named[0].partition('=')[0]}, but {FLAGS} names the files. Remove one of them."
        )
    if FLAGS in settings.command and not report.right_flags and not data_flags:
        raise InputError(
            f"training.command: {name_of_records(recipe, record_format)} has no original trainer, so {FLAGS} has no "
            "meaning. Point yours at {records}, or at {build} for the manifest."
        )


def check_weights(
    settings: CommandTraining, weights: Mapping[str, float], record_format: str, is_shuffled: bool
) -> None:
    """Refuse a command that would ignore the sources' weights, or apply them a second time."""
    is_given_weights = any(WEIGHTS in word for word in settings.command)
    if is_given_weights and (is_shuffled or not weights):
        cause = "`shuffle` has already mixed the files by weight" if weights else "the sources have no weights"
        raise InputError(f"training.command has {WEIGHTS}, but {cause}. Remove it.")
    has_data_flags = bool(container_for(record_format).data_flags)
    if len(weights) > 1 and not (is_shuffled or is_given_weights or (has_data_flags and FLAGS in settings.command)):
        if has_data_flags:
            raise InputError(f"training.command would ignore the sources' weights. Pass it {FLAGS}, which has them.")
        raise InputError(
            "training.command: a trainer that reads the files itself would ignore the sources' weights. Add "
            "`shuffle: {seed: 0}` to the spec and build, which writes the files mixed by weight. If your trainer mixes "
            f"the sources itself, as pretrain_ops.read_records does, pass it {WEIGHTS}."
        )


def check_experiment(settings: CommandTraining, recipe: Recipe, reads_flag_files: bool = False) -> None:
    """Refuse an experiment whose command would overwrite the spec's own model."""
    own = [word for word in settings.command[1:] if reads_flag_files or "flagfile" not in word]
    own_flag = recipe.model_dir_flag if isinstance(recipe, HasOriginalScript) else None
    for flag, folder in parse_flags(own, booleans=(), cwd=settings.cwd).items():
        if flag in ("model_dir", "output_dir", own_flag) and MODEL_DIR not in str(folder):
            raise InputError(
                f"This experiment would write into {folder}, where training.command puts the spec's own model. Set "
                f"training.model_dir to that folder, and write --{flag}={MODEL_DIR} in the command. Each experiment "
                "then gets its own folder beside it."
            )


def refuse_wrong_flags(problems: list[str]) -> None:
    if problems:
        listed = "\n".join(f"  - {problem}" for problem in problems)
        raise InputError(
            f"training.command has flags that disagree with the data. Remove them, and let {FLAGS} set them.\n{listed}"
        )
