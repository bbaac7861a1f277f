"""The flags that TAPAS's own `tapas_pretraining_experiment.py` needs for a set of records."""

import glob
import os
from collections.abc import Mapping

from pretrain_ops.recipes.flags import FlagValue, format_flag, from_folder, is_url, parse_flags
from pretrain_ops.recipes.original_script import FlagReport, TrainerCall
from pretrain_ops.recipes.tapas.model_limits import config_problems
from pretrain_ops.recipes.tapas.settings import TapasSettings
from pretrain_ops.storage import files

TRAINER_DEFAULTS: Mapping[str, FlagValue] = {
    "max_seq_length": 128,
    "max_predictions_per_seq": 20,
    "compression_type": "GZIP",
}
_INPUTS = {"input_file_train": "train", "input_file_eval": "test"}
_BOOLEANS = ("do_train", "do_eval", "do_predict", "use_tpu")


def compare_flags(settings: TapasSettings, call: TrainerCall, folder: str | None) -> FlagReport:
    given = parse_flags(call.arguments, _BOOLEANS, call.cwd)
    right: dict[str, FlagValue] = {}
    problems = []
    for name, split in _INPUTS.items():
        right[name] = folder and files.join(folder, f"{split}*.tfrecord")
        if folder and name in given:
            pattern = from_folder(call.cwd, str(given[name]))
            if fault := _input_fault(pattern, folder, split):
                problems.append(f"{format_flag(name, given[name])}, but {fault}: use {format_flag(name, right[name])}")
            else:
                right[name] = pattern
    needs = {"max_seq_length": settings.max_seq_length, "max_predictions_per_seq": settings.predictions}
    for name, default in TRAINER_DEFAULTS.items():
        right[name] = need = needs.get(name, "")
        if given.get(name, default if call.complete else need) != need:
            absent = f"--{name} is not given (the trainer's default is {default})"
            said = format_flag(name, given[name]) if name in given else absent
            reason = f"the data needs {need}" if need else "the files are not compressed"
            problems.append(f"{said}, but {reason}: use {format_flag(name, need)}")
    if folder and "bert_config_file" in given:
        config = from_folder(call.cwd, str(given["bert_config_file"]))
        if os.path.isfile(config):  # A file that is not here may be where the trainer runs.
            problems += config_problems(config, settings, folder)
    return FlagReport(problems, [format_flag(name, value) for name, value in right.items()])


def _input_fault(pattern: str, folder: str, split: str) -> str | None:
    """A remote pattern is taken on trust: it may be a copy."""
    if is_url(pattern):
        return None
    matches = sorted(glob.glob(pattern))
    known = {os.path.realpath(files.join(folder, name)): name for name in files.list_names(folder)}
    for match in matches:
        name = known.get(os.path.realpath(match))
        if name is None:
            return f"{match} is not one of the record files that were checked"
        if split == "train" and name.startswith("test"):
            return f"{match} is the test split"
    return None if matches else "it matches no file"
