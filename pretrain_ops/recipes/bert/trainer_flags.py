"""The flags that BERT's own `run_pretraining.py` needs for a set of records."""

import glob
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse

from pretrain_ops.recipes.bert.settings import BertSettings
from pretrain_ops.recipes.flags import FlagValue, format_flag, from_folder, is_url, parse_flags
from pretrain_ops.recipes.original_script import FlagReport, TrainerCall
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build

TRAINER_DEFAULTS: Mapping[str, int] = {"max_seq_length": 128, "max_predictions_per_seq": 20}
_BOOLEANS = ("do_train", "do_eval", "use_tpu")


def compare_flags(settings: BertSettings, call: TrainerCall, folder: str | None, names: Sequence[str]) -> FlagReport:
    """`names` are those of a script's files. A build has none, since all in its folder are records."""
    given = parse_flags(call.arguments, _BOOLEANS, call.cwd)
    in_build = files.list_names(folder) if folder and not names else []
    held_out = [name for name in in_build if name.startswith(("validation", "test"))]
    patterns = (
        [files.join(folder, name) for name in names or [f"{'train' * bool(held_out)}*.tfrecord"]] if folder else []
    )
    right: dict[str, FlagValue] = {"input_file": ",".join(patterns) or None}
    problems = []
    if folder and "input_file" in given:
        wanted = [from_folder(call.cwd, each) for each in str(given["input_file"]).split(",")]
        only_evaluates = given.get("do_eval") and not given.get("do_train")
        checked = [files.join(folder, name) for name in names or in_build]
        if fault := _input_fault(wanted, checked, [] if only_evaluates else held_out):
            problems.append(f"--input_file={given['input_file']}, but {fault}: use --input_file={right['input_file']}")
        else:
            right["input_file"] = ",".join(wanted)
    for name, need in (("max_seq_length", settings.max_seq_length), ("max_predictions_per_seq", settings.predictions)):
        right[name], default = need, TRAINER_DEFAULTS[name]
        if given.get(name, default if call.complete else need) != need:
            absent = f"--{name} is not given (the trainer's default is {default})"
            said = format_flag(name, given[name]) if name in given else absent
            problems.append(f"{said}, but the data needs {need}: use {format_flag(name, need)}")
    if folder and "bert_config_file" in given:
        build = Build(files.parent(folder))
        least = {"max_position_embeddings": settings.max_seq_length, "type_vocab_size": 2}
        if not names and build.is_published():
            least["vocab_size"] = build.manifest().tokenizer.vocab_size
        problems += _config_problems(from_folder(call.cwd, str(given["bert_config_file"])), least)
    return FlagReport(problems, [format_flag(name, value) for name, value in right.items()])


def _input_fault(patterns: Sequence[str], checked: Sequence[str], held_out: Sequence[str]) -> str | None:
    """A remote pattern is taken on trust: it may be a copy."""
    known = set(map(os.path.realpath, checked))
    for pattern in filterfalse(is_url, patterns):
        matches = sorted(glob.glob(pattern))
        if not matches:
            return f"{pattern} matches no file, which the trainer passes over in silence"
        if stray := next((match for match in matches if os.path.realpath(match) not in known), None):
            return f"{stray} is not one of the record files that were checked"
        if leaked := next((match for match in matches if files.base_name(match) in held_out), None):
            return f"{leaked} is held out, and must not be trained on"
    return None


def _config_problems(path: str, least: Mapping[str, int]) -> Iterator[str]:
    """A file that is not here may be where the trainer runs."""
    if not os.path.isfile(path):
        return
    try:
        config = {"max_position_embeddings": 512, "type_vocab_size": 16, **json.loads(files.read_bytes(path))}
    except (ValueError, TypeError):
        yield f"--bert_config_file={path} is not a JSON object: name the model's bert_config.json"
        return
    for key, need in least.items():
        if not isinstance(config.get(key), int) or config[key] < need:
            yield f"--bert_config_file={path} has {key} {config.get(key)}, but the data needs {need} or more: raise it"
