"""Recognises what TAPAS's own `create_pretrain_examples_main.py` wrote, which has no manifest."""

from typing import Any

from pretrain_ops.containers.tfrecord.peek import feature_lengths
from pretrain_ops.recipes.tapas.features import features
from pretrain_ops.recipes.tapas.settings import (
    LARGEST_ID,
    LEAST_TABLE_PIECES,
    LONGEST_SEQUENCE,
    MARKERS,
    SPLITS,
    TapasSettings,
)
from pretrain_ops.storage import files

# The records do not tell these, so each is given the value that allows the most.
LOOSEST = {"masked_lm_prob": 1, "max_column_id": LARGEST_ID, "max_row_id": LARGEST_ID, "min_question_length": 1}


def find_records(path: str) -> tuple[str, list[str], dict[str, Any]] | None:
    """Return the folder of the script's `output_dir` or of one file, the files it should hold, and their settings."""
    folder, names = path, [f"{split}.tfrecord" for split in SPLITS]
    if files.is_file(path):
        folder, names = files.parent(path), [files.base_name(path)]
    wanted = {feature.name for feature in features(TapasSettings(), vocab_size=1)}
    for found in map(feature_lengths, filter(files.is_file, (files.join(folder, name) for name in names))):
        if found.keys() == wanted:
            length, predictions = found["input_ids"], found["masked_lm_positions"]
            if MARKERS + LEAST_TABLE_PIECES < length <= LONGEST_SEQUENCE and 0 < predictions <= LONGEST_SEQUENCE:
                return folder, names, {"max_seq_length": length, "max_predictions_per_seq": predictions, **LOOSEST}
    return None
