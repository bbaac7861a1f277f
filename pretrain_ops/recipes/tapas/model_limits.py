"""Comparing the ids in a folder's records with the sizes of the embeddings in a model's config."""

import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.processes import usable_cores
from pretrain_ops.recipes.original_script import SCRIPTS_FORMAT
from pretrain_ops.recipes.tapas.features import features
from pretrain_ops.recipes.tapas.settings import TapasSettings
from pretrain_ops.records.schema import Rows, Schema, column_starts
from pretrain_ops.storage import files

TOKEN_TYPES = {
    "segment_ids": 3,
    "column_ids": 256,
    "row_ids": 256,
    "prev_label_ids": 2,
    "column_ranks": 256,
    "inv_column_ranks": 256,
    "numeric_relations": 10,
}
"""The token types in the model's order, with the published models' sizes."""
LIMITING_SETTINGS = {"column_ids": "max_column_id", "row_ids": "max_row_id"}

_TOKENS = ("input_ids", "masked_lm_ids")
_ANY_ID = 2**31


def config_problems(path: str, settings: TapasSettings, folder: str) -> Iterator[str]:
    """Say what keeps a model with the config at `path` from reading the records in `folder`."""
    flag = f"--bert_config_file={path}"
    try:
        config = json.loads(files.read_bytes(path))
        sizes = config.get("type_vocab_size")
    except (ValueError, AttributeError):
        yield f"{flag} is not a JSON object: name the model's bert_config.json"
        return
    if not (isinstance(sizes, list) and len(sizes) == len(TOKEN_TYPES) and all(type(size) is int for size in sizes)):
        yield (
            f"{flag} has type_vocab_size {sizes}, but TAPAS needs {len(TOKEN_TYPES)} sizes: "
            f"set it to {list(TOKEN_TYPES.values())}"
        )
        return
    highest = _highest_ids(settings, folder)
    needed = [max(size, highest[name] + 1) for name, size in zip(TOKEN_TYPES, sizes, strict=True)]
    for name, size in zip(TOKEN_TYPES, sizes, strict=True):
        if highest[name] >= size:
            key = LIMITING_SETTINGS.get(name)
            yield (
                f"{flag} has a type_vocab_size that allows {name} up to {size - 1}, but the records reach "
                f"{highest[name]}: set it to {needed}"
                + (f", or build with recipe.{key} at {size - 1} or less" if key and size > 1 else "")
            )
    if _is_below(config.get("vocab_size"), tokens := max(highest[name] for name in _TOKENS) + 1):
        yield (
            f"{flag} has vocab_size {config['vocab_size']}, but the records' token ids reach {tokens - 1}: "
            "set it to the size of their vocabulary"
        )
    if _is_below(config.get("max_position_embeddings"), settings.max_seq_length):
        yield (
            f"{flag} has max_position_embeddings {config['max_position_embeddings']}, but a record is "
            f"{settings.max_seq_length} tokens long: raise it, or build with a lower recipe.max_seq_length"
        )


def _is_below(size: Any, needed: int) -> bool:
    return isinstance(size, int) and size < needed


def _highest_ids(settings: TapasSettings, folder: str) -> Counter[str]:
    """The records must be read, since a rank counts the rows that were cropped away and no setting bounds it."""
    schema, highest = features(settings, _ANY_ID), Counter[str]()
    paths = [files.join(folder, name) for name in files.list_names(folder) if not name.startswith(".")]
    with ThreadPoolExecutor(usable_cores()) as pool:
        for of_file in pool.map(lambda path: _highest_in_file(path, schema), filter(files.is_file, paths)):
            highest |= of_file
    return highest


def _highest_in_file(path: str, schema: Schema) -> Counter[str]:
    starts, highest = column_starts(schema), Counter[str]()
    spans = {feature.name: slice(*starts[at : at + 2]) for at, feature in enumerate(schema)}
    with files.open_to_read(path) as file:
        try:
            for rows, _ in cast(Iterator[Rows], container_for(SCRIPTS_FORMAT).read(file, schema)):
                by_column = rows.max(axis=0)
                highest |= Counter({name: int(by_column[spans[name]].max()) for name in (*TOKEN_TYPES, *_TOKENS)})
        except DamagedRecord:
            return highest  # A script's folder may hold other files, and the check of the records reports damage.
    return highest
