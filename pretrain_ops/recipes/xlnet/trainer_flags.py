"""The flags that XLNet's own trainers need for a set of records."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from pretrain_ops.recipes.flags import FlagValue, format_flag, from_folder, is_url, parse_flags
from pretrain_ops.recipes.original_script import FlagReport, TrainerCall
from pretrain_ops.recipes.xlnet import names
from pretrain_ops.recipes.xlnet.settings import XLNetSettings
from pretrain_ops.storage import files

TRAINER_VOCAB_SIZE = 32_000
TRAINER_DEFAULTS: Mapping[str, FlagValue] = {
    "train_batch_size": 16,
    "num_core_per_host": 8,
    "seq_len": 0,
    "reuse_len": 0,
    "perm_size": None,
    "uncased": False,
    "bi_data": True,
    "mask_alpha": 6,
    "mask_beta": 1,
    "num_predict": None,
}
_BOOLEANS = ("uncased", "bi_data", "use_tpu")


def compare_flags(settings: XLNetSettings, call: TrainerCall, folder: str | None, cores_known: bool) -> FlagReport:
    given = parse_flags(call.arguments, _BOOLEANS, call.cwd)
    if "record_info_dir" in given:
        folders = str(given["record_info_dir"]).split(",")
        given["record_info_dir"] = ",".join(from_folder(call.cwd, each) for each in folders)
    # Only the TPU trainer shares its batch among hosts.
    hosts = given.get("num_hosts") if given.get("use_tpu", True) else 1
    right: dict[str, FlagValue] = {
        "record_info_dir": folder,
        **{name: getattr(settings, name, None) for name in TRAINER_DEFAULTS},
        "train_batch_size": settings.bsz_per_host * (hosts if isinstance(hosts, int) else 1),
        "reuse_len": settings.half,
        "perm_size": settings.half,
        "num_predict": settings.predictions,
        "num_passes": settings.num_passes,
    }
    problems = []
    for name, value in {**(TRAINER_DEFAULTS if call.complete else {}), **given}.items():
        if name not in right:
            continue
        if need := _unmet_need(settings, name, value, right[name], cores_known):
            said = format_flag(name, value) if name in given else f"--{name} is not given ({_default(value)})"
            if value is True and f"--{name}" in call.arguments:
                said = f"--{name} without `=` means True, whatever follows it"
            problems.append(f"{said}, but {need}: use {format_flag(name, right[name])}")
        elif name in given:
            right[name] = value
    if call.complete and folder:
        problems += _other_problems(settings, given, folder)
    return FlagReport(problems, [format_flag(name, value) for name, value in right.items()])


def _other_problems(settings: XLNetSettings, given: Mapping[str, FlagValue], folder: str) -> Iterator[str]:
    if "bsz_per_host" in given:
        yield f"--bsz_per_host is the writer's flag, not the trainer's: use --train_batch_size={settings.bsz_per_host}"
    infos = [name for name in files.list_names(folder) if name.endswith(f".{names.tail(settings)}.json")]
    if infos and not any(name.startswith(f"{names.INFO_PREFIX}train-") for name in infos):
        yield f"{folder} has no train split, and the trainer reads no other: write it with --split=train"


def _default(value: FlagValue) -> str:
    return "the trainer has no default" if value is None else f"the trainer's default is {value}"


def _unmet_need(
    settings: XLNetSettings, name: str, value: FlagValue, right: FlagValue, cores_known: bool
) -> str | None:
    if name == "num_passes":  # The trainer reads every pass, whatever this says.
        return None
    if name == "uncased" and right is None:  # The vocabulary will tell, and the flags are checked again then.
        return None
    if name == "record_info_dir":
        return _folder_fault(str(value).split(","), str(right)) if right else None
    if name == "perm_size":
        return None if _divides(value, settings.half) else f"it must divide {settings.half}"
    if name == "num_core_per_host":
        if not (settings.bi_data and cores_known):
            return None if _divides(value, settings.strips) else f"it must divide {settings.strips}"
        need = f"the rows were ordered for {right}, and the trainer would silently take backward rows for forward ones"
        return None if value == right else need
    return None if value == right else f"the data needs {right}"


def _divides(value: FlagValue, whole: int) -> bool:
    return isinstance(value, int) and value > 0 and whole % value == 0


def _folder_fault(folders: Sequence[str], checked: str) -> str | None:
    """A remote folder is taken on trust: it may be a copy."""
    if any(map(is_url, folders)):
        return None
    # Names do not tell num_core_per_host or the tokenizer, so another folder's may look right and be wrong.
    if os.path.realpath(checked) not in map(os.path.realpath, folders):
        return "that is not the folder of the records that were checked"
    return None


def trainer_warnings(settings: XLNetSettings, command: Sequence[str], vocab_size: int) -> Iterator[str]:
    optimised = os.environ.get("PYTHONOPTIMIZE") or any(re.fullmatch(r"-[A-Za-z]*O[A-Za-z]*", word) for word in command)
    if settings.bi_data and not optimised:
        yield (
            "With bi_data, XLNet's own train_gpu.py fails an assertion whatever the batch size. If this command runs "
            'it, add -O: [python, -O, train_gpu.py, "{flags}"].'
        )
    if vocab_size > TRAINER_VOCAB_SIZE:
        yield (
            f"The tokenizer has {vocab_size:,} pieces, and XLNet's own trainer takes at most {TRAINER_VOCAB_SIZE:,}. "
            f"If this command runs it, set VOCAB_SIZE = {vocab_size} in its data_utils.py, or use a smaller tokenizer."
        )
