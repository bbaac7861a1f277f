"""Make sense of a folder that XLNet's own `data_utils.py` wrote, which has no manifest."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pydantic

from pretrain_ops.errors import ValidationError
from pretrain_ops.recipes.original_script import HasOriginalScript, ScriptOutput
from pretrain_ops.recipes.xlnet import names
from pretrain_ops.recipes.xlnet.trainer_flags import TRAINER_VOCAB_SIZE
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.stored import Stored
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

logger = logging.getLogger(__name__)


class RecordInfo(Stored):
    filenames: list[str] = pydantic.Field(min_length=1, max_length=1)
    num_batch: int


class CorpusInfo(Stored, extra="allow"):
    num_core_per_host: int
    sp_path: str = ""


def find_script_output(
    path: str, make_recipe: Callable[[Any], HasOriginalScript]
) -> tuple[list[ScriptOutput], list[str]]:
    """`path` is the script's `save_dir`, or the `tfrecords` folder in it."""
    folder = files.join(path, "tfrecords") if files.exists(files.join(path, "tfrecords")) else path
    groups: dict[str, list[str]] = {}
    for name in files.list_names(folder):
        if settings := names.settings_in(name):
            groups.setdefault(json.dumps(settings), []).append(name)
    outputs: list[ScriptOutput] = []
    problems, info = [], None
    if groups and files.exists(location := files.join(files.parent(folder), names.CORPUS_INFO)):
        try:
            info = CorpusInfo.load(location)
        except ValidationError:
            problems.append(f"{location}: it is damaged. The trainer does not read it, so it can be removed")
    for encoded_settings, group in groups.items():
        try:
            output = _describe(folder, json.loads(encoded_settings), info, make_recipe)
        except pydantic.ValidationError as error:
            problems.append(f"{files.join(folder, group[0])}: no run has these settings: {error.errors()[0]['msg']}")
            continue
        problems += _count_records(output, group, json.loads(encoded_settings)["bsz_per_host"])
        outputs.append(output)
    return outputs, problems


def _describe(
    folder: str, settings: dict[str, Any], info: CorpusInfo | None, make_recipe: Callable[[Any], HasOriginalScript]
) -> ScriptOutput:
    # Each run overwrites the file, so it may describe another set of files in this folder.
    if info and settings.items() <= info.model_dump().items():
        recipe = make_recipe({**settings, "num_core_per_host": info.num_core_per_host})
        return ScriptOutput(recipe, folder, _vocab_size(info.sp_path, folder))
    logger.warning(
        "No %s describes these files, so the num_core_per_host that wrote them is unknown.", names.CORPUS_INFO
    )
    unknown = frozenset({"num_core_per_host"})
    return ScriptOutput(make_recipe(settings), folder, _vocab_size("", folder), unknown_settings=unknown)


def _vocab_size(sp_path: str, folder: str) -> int:
    """Ask the model, since the script writes 32000 whatever it is. `sp_path` starts where the script was run."""
    on_disk = store_for(folder).local_path(folder)
    places = [Path(), *Path(on_disk).parents] if sp_path and on_disk else []
    for model in (place / sp_path for place in places):
        if model.is_file():
            return SentencePieceModel(model.read_bytes(), str(model)).vocab_size
    logger.warning("The SentencePiece model was not found; ids are checked against the trainer's limit of 32,000.")
    return TRAINER_VOCAB_SIZE


def _count_records(output: ScriptOutput, group: list[str], batch_size: int) -> list[str]:
    problems = []
    for name in (name for name in group if name.startswith(names.INFO_PREFIX)):
        try:
            info = RecordInfo.load(files.join(output.folder, name))
        except ValidationError as error:
            problems.append(str(error))
        else:
            output.records[files.base_name(info.filenames[0])] = info.num_batch * batch_size
    strays = (name for name in group if name.endswith(".tfrecords") and name not in output.records)
    return problems + [
        f"{files.join(output.folder, name)}: no record_info file lists it, so the trainer would pass it over; "
        f"{names.info_name(name)} is missing, as when the script is stopped early"
        for name in strays
    ]
