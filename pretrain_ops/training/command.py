"""Run the user's own trainer, with flags derived from the manifest."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass

from pretrain_ops.errors import InputError, RunError
from pretrain_ops.processes import SECONDS_TO_STOP, describe_exit
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.flags import format_flag, from_folder, parse_flags
from pretrain_ops.recipes.original_script import (
    HasOriginalScript,
    TrainerCall,
    flags_of_build,
)
from pretrain_ops.spec.training import FLAGS, CommandTraining
from pretrain_ops.storage import store_for
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build
from pretrain_ops.training.command_checks import check_command, check_weights, refuse_wrong_flags
from pretrain_ops.training.job import TrainingResult

logger = logging.getLogger(__name__)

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
    refuse_wrong_flags(report.problems)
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
