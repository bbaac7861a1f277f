"""A checkpoint as a folder that `transformers` loads."""

import json

import safetensors.numpy
import tensorflow as tf

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.tokenizer_files import tokenizer_files
from pretrain_ops.storage import files
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.training.builtin.checkpoints import TensorCheckpoints
from pretrain_ops.training.builtin.families import config_class
from pretrain_ops.training.builtin.learner import build_model, restore_weights
from pretrain_ops.training.checkpoints import ModelDescription
from pretrain_ops.training.published import WEIGHTS_FILE


def write_folder(model_dir: str, step: int, description: ModelDescription, folder: str) -> list[str]:
    """Write a checkpoint's weights, config and tokenizer to a folder, and return the files' names."""
    config = config_class(description.recipe).model_validate(description.config)
    if not hasattr(config, "transformers_class"):
        raise InputError(
            f"--weights: transformers has no model like the {config.model_type}. Its checkpoints are in {model_dir}."
        )
    contents = {}
    if stored := description.tokenizer:
        tokenizer = load_stored(files.join(model_dir, stored.name), stored.key)
        contents = tokenizer_files(
            tokenizer, description.recipe, stored.special_ids, getattr(config, "positions", None)
        )
    published = {"architectures": [config.transformers_class], **config.model_dump(by_alias=True)}
    contents["config.json"] = json.dumps(published, indent=2).encode() + b"\n"

    # Another model's tokenizer.json or weights would be loaded in place of ours.
    if strays := [
        name for name in files.list_names(folder) if name not in (*contents, WEIGHTS_FILE) and name[0] != "."
    ]:
        raise InputError(
            f"--weights: {folder} holds {strays[0]}, which is not part of this model. Name an empty folder."
        )

    with tf.device("CPU"):
        model = build_model(config, seed=0)
        restore_weights(model, TensorCheckpoints(model_dir).reader(step))
    weights = {name: weight.to_published() for name, weight in model.named_weights().items()}
    # Nothing loads a folder without its config, so that is removed first and written last.
    files.remove(files.join(folder, "config.json"))
    contents = {WEIGHTS_FILE: safetensors.numpy.save(weights, {"format": "pt"}), **contents}
    for name, content in contents.items():
        files.write_bytes(files.join(folder, name), content)
    return sorted(contents)
