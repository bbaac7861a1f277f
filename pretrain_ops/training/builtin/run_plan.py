"""All that can be decided and checked about a run before TensorFlow is loaded or a GPU is rented."""

import contextlib
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

from pretrain_ops.errors import InputError
from pretrain_ops.loading.batch_plan import DEFAULT_BATCH_SIZE
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.storage import files
from pretrain_ops.training.builtin.checkpoints import Checkpoint, Checkpoints, ModelDescription
from pretrain_ops.training.builtin.families import config_class
from pretrain_ops.training.builtin.fitting import fitting_config
from pretrain_ops.training.builtin.published import PublishedModel
from pretrain_ops.training.builtin.schedule import check_warmup
from pretrain_ops.training.builtin.scratch import copy
from pretrain_ops.training.job import TrainingData

logger = logging.getLogger(__name__)

_FREE_TO_CHANGE_BETWEEN_RUNS = {"build", "seed", "mem_len", "reuse_len"}


class RunPlan:
    def __init__(self, settings: BuiltinTraining, data: TrainingData, model_dir: str) -> None:
        """Raise InputError if this run cannot work."""
        self.settings, self.data, self.model_dir = settings, data, model_dir
        self.batch_size: int = data.layout.get("batch_size") or settings.batch_size or DEFAULT_BATCH_SIZE
        self.steps = self._count_steps()
        check_warmup(settings, self.steps)
        self.published = None if settings.is_from_scratch else PublishedModel(settings.model)
        kind = config_class(data.recipe)
        self.config = fitting_config(kind, settings, data, self.published)
        self.checkpoints = Checkpoints(model_dir, settings.keep_checkpoints)
        with using_model_dir(model_dir):
            self.saved = self.checkpoints.newest()
        if self.saved:
            self._check_resumable(self.saved)
        elif data.start_from:
            self._check_continuable(data.start_from)

    @property
    def is_finished(self) -> bool:
        return self.saved is not None and self.saved.step == self.steps

    @property
    def identity(self) -> dict[str, Any]:
        """The data and the model's shape. A checkpoint is resumed only if all of this is unchanged."""
        return {
            "model": self.settings.model,
            **self.config.model_dump(),
            "tokenizer": self.data.tokenizer and self.data.tokenizer.key,
            "lower_case": self.data.is_lower_cased,
            "build": self.data.records_id,
            # The seed orders the records, so with another one their count would mean another place in the data.
            "seed": self.settings.seed,
        }

    @property
    def description(self) -> ModelDescription:
        return ModelDescription(config=self.config.model_dump(), recipe=self.data.recipe, tokenizer=self.data.tokenizer)

    def prepare_model_dir(self) -> None:
        """With the tokenizer in it, the model can be exported after its build is gone."""
        self.checkpoints.create_folder()
        self.checkpoints.prune()
        if self.data.tokenizer:
            copy(self.data.tokenizer_path, files.join(self.model_dir, self.data.tokenizer.name))

    def _count_steps(self) -> int:
        if self.data.keeps_order:
            for file in [*self.data.files, *self.data.validation_files]:
                if file.records % self.batch_size:
                    raise InputError(
                        f"{file.location} has {file.records} records, which are not whole batches of "
                        f"{self.batch_size}. Build it again."
                    )
        if not (total := self.data.train.records):
            raise InputError("The build has no training records. Use more text.")
        rows_in_step = self.batch_size * self.settings.accumulation_steps
        return self.settings.steps or math.ceil((self.settings.epochs or 0) * total / rows_in_step)

    def _check_resumable(self, saved: Checkpoint) -> None:
        way_out = "set training.model_dir to another folder, or delete this one to start again"
        if differences := _differences(saved.identity, self.identity):
            raise InputError(
                f"{self.model_dir} holds a checkpoint of another model or other data ({differences}). "
                f"Go back to what it was trained with, {way_out}."
            )
        if saved.step > self.steps:
            key = "steps" if self.settings.steps else "epochs"
            raise InputError(
                f"training.{key} is {getattr(self.settings, key)}, but {self.model_dir} is already at step "
                f"{saved.step}, past step {self.steps}. Raise training.{key}, {way_out}."
            )
        if differences := _differences(saved.settings, self.settings.run_settings()):
            logger.warning("Steps up to %d were trained with other settings (%s)", saved.step, differences)

    def _check_continuable(self, earlier_dir: str) -> None:
        way_out = "Set training.on_new_build to restart for one run"
        if not (earlier := Checkpoints(earlier_dir).newest()):
            raise InputError(f"{earlier_dir} has no checkpoint to continue from. {way_out}.")
        lasting = {key: value for key, value in earlier.identity.items() if key not in _FREE_TO_CHANGE_BETWEEN_RUNS}
        if differences := _differences(lasting, self.identity):
            raise InputError(f"The weights in {earlier_dir} do not fit this model and data ({differences}). {way_out}.")


@contextlib.contextmanager
def using_model_dir(model_dir: str) -> Iterator[None]:
    try:
        yield
    except (InputError, FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"{model_dir} cannot hold the model: {error}\n"
            "Set training.model_dir to a folder or gs:// URL that you can write to."
        ) from error


def _differences(saved: Mapping[str, Any], current: Mapping[str, Any]) -> str:
    """Compare only the keys that both have, so that a later release may add some."""
    keys = [key for key in saved if key in current and saved[key] != current[key]]
    return "; ".join(f"{key} was {saved[key]}, now {current[key]}" for key in keys)
