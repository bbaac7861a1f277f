"""`pretrain-ops export --weights` writes a trained model as a folder that `transformers` loads."""

from dataclasses import dataclass

from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.train.launch_training import find_model_dir, newest_checkpoint
from pretrain_ops.spec import Spec
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build
from pretrain_ops.training import builtin


@dataclass(frozen=True)
class ExportedWeights:
    path: str
    files: list[str]
    model_dir: str
    step: int


def export_weights(spec: Spec, folder: str, build: Build | None = None) -> ExportedWeights:
    """Write the newest checkpoint of the spec's training as a folder that `transformers` loads."""
    if spec.training is None:
        raise InputError("The spec has no `training` block. Add the one that you trained with, or repeat its --set.")
    if not isinstance(spec.training, BuiltinTraining):
        raise InputError(
            "Only the built-in trainer's models can be exported, and this spec uses another trainer. "
            "With training.kind: transformers, from_pretrained loads the model_dir itself."
        )
    model_dir = find_model_dir(spec, build)
    checkpoint, description = newest_checkpoint(model_dir)
    folder = files.absolute(folder)
    builtin.load_tensorflow()
    from pretrain_ops.training.builtin.export import write_folder

    names = write_folder(model_dir, checkpoint.step, description, folder)
    return ExportedWeights(folder, names, model_dir, checkpoint.step)
