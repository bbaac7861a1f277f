"""Run the user's own trainer, with flags derived from the manifest."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError, RunError
from pretrain_ops.processes import SECONDS_TO_STOP, describe_exit
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.flags import format_flag, from_folder, parse_flags
from pretrain_ops.recipes.original_script import (
    HasOriginalScript,
    TrainerCall,
    compare_build_flags,
    flags_of_build,
    name_of_records,
)
from pretrain_ops.spec.training import FLAGS, CommandTraining
from pretrain_ops.storage import store_for
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build
from pretrain_ops.training.job import TrainingResult

logger = logging.getLogger(__name__)

MODEL_DIR = "{model_dir}"
WEIGHTS = "{weights}"
_STANDARD_ERROR = 2


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    shown: str
    """The command as the log shows it: without the user's own arguments, which may hold secrets."""
    cwd: str
    model_dir: str

    def run(self) -> TrainingResult:
        store_for(self.model_dir).make_folder(self.model_dir)
        logger.info("Running %s", self.shown)
        # Standard output is kept for our own JSON.
        try:
            trainer = subprocess.Popen(self.arguments, cwd=self.cwd, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR)
        except OSError as error:
            raise InputError(
                f"training.command: cannot start {self.arguments[0]}: {error.strerror}. A script needs a #! line, "
                "or its interpreter as the first item."
            ) from error
        try:
            status = trainer.wait()
        finally:
            _stop(trainer)
        if status:
            raise RunError(f"The trainer {describe_exit(status)}. Its own output is above.")
        return TrainingResult(self.model_dir)


def check_command(settings: CommandTraining, recipe: Recipe, record_format: str) -> None:
    """Check the command's flags against the recipe. Flags that name files are checked later, against the build."""
    own = [word for word in settings.command[1:] if "flagfile" not in word]
    report = compare_build_flags(recipe, record_format, TrainerCall(own, settings.cwd, complete=False), folder=None)
    _refuse(report.problems)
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


def _refuse(problems: list[str]) -> None:
    if problems:
        listed = "\n".join(f"  - {problem}" for problem in problems)
        raise InputError(
            f"training.command has flags that disagree with the data. Remove them, and let {FLAGS} set them.\n{listed}"
        )


def prepare_command(
    settings: CommandTraining, build: Build, manifest: Manifest, model_dir: str, start_from: str | None = None
) -> Command:
    """Fill in the placeholders, and refuse a command whose own flags disagree with the data."""
    if not os.path.isdir(settings.cwd):
        raise InputError(f"training.cwd: {settings.cwd} is not a folder on this machine. Correct it.")
    places = {"build": build.path, "records": build.records_folder, "model_dir": model_dir}
    places["previous_model_dir"] = start_from or ""
    weights = manifest.weights
    check_weights(settings, weights, manifest.record_format, is_shuffled=manifest.shuffle is not None)
    places["weights"] = ",".join(f"{name}={weight / sum(weights.values())}" for name, weight in weights.items())
    placeholder = re.compile(rf"\{{({'|'.join(places)})\}}")
    program, *own = (placeholder.sub(lambda match: places[match[1]], word) for word in settings.command)

    recipe = recipe_of(manifest)
    check_command(settings, recipe, manifest.record_format)
    own_flags = parse_flags(own, booleans=(), cwd=settings.cwd)
    report = flags_of_build(recipe, manifest, TrainerCall(own, settings.cwd, complete=False), build.records_folder)
    _refuse(report.problems)
    derived = report.right_flags if FLAGS in own else []
    if FLAGS in own and isinstance(recipe, HasOriginalScript):
        if recipe.model_dir_flag in own_flags:
            model_dir = from_folder(settings.cwd, str(own_flags[recipe.model_dir_flag]))
        derived = [*report.right_flags, format_flag(recipe.model_dir_flag, model_dir)]
        for warning in recipe.trainer_warnings([program, *own], manifest.tokenizer.vocab_size):
            logger.warning(warning)

    arguments = [_find_program(program, settings.cwd)]
    for word in own:
        arguments += derived if word == FLAGS else [word]
    if derived and start_from and isinstance(recipe, HasOriginalScript):
        # This flag comes last, so that it replaces the checkpoint that the user gave for the first build.
        derived.append(format_flag("init_checkpoint", start_from))
        arguments.append(derived[-1])
    shown = f"{shlex.quote(arguments[0])} with training.command's arguments"
    return Command(arguments, f"{shown}, and {shlex.join(derived)}" if derived else shown, settings.cwd, model_dir)


def _find_program(name: str, cwd: str) -> str:
    # A virtual environment that was never activated is not on PATH, so its programs are looked for last.
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)])
    found = shutil.which(os.path.join(cwd, name) if os.sep in name else name, path=search)
    if not found:
        raise InputError(
            f"training.command: '{name.split(' ')[0]}' is not a program on PATH, or is not executable. Give its path, "
            'and give each argument as its own item: [python, -O, train_gpu.py, "{flags}"].'
        )
    return found


def _stop(trainer: "subprocess.Popen[bytes]") -> None:
    trainer.terminate()
    try:
        trainer.wait(SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        logger.warning("The trainer did not stop within %d seconds of SIGTERM, and is killed.", SECONDS_TO_STOP)
        trainer.kill()
        trainer.wait()
