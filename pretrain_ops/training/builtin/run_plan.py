"""A run of the built-in trainer. Making its plan needs no TensorFlow."""

import logging
import pkgutil
from typing import Any

from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.storage import files
from pretrain_ops.training.builtin.checkpoints import TensorCheckpoints
from pretrain_ops.training.builtin.choose_config import choose_config
from pretrain_ops.training.builtin.families import config_class
from pretrain_ops.training.builtin.framework import load_tensorflow
from pretrain_ops.training.builtin.schedule import check_warmup
from pretrain_ops.training.checkpoints import Checkpoint, ModelDescription
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.published import PublishedModel
from pretrain_ops.training.run_plan import RunPlan
from pretrain_ops.training.scratch import copy

logger = logging.getLogger(__name__)


class BuiltinPlan(RunPlan):
    extra = "train"
    settings: BuiltinTraining
    checkpoints: TensorCheckpoints

    def __init__(self, settings: BuiltinTraining, data: TrainingData, model_dir: str) -> None:
        _check_whole_batches(data)
        self.published = None if settings.is_from_scratch else PublishedModel(settings.model)
        self.config = choose_config(config_class(data.recipe), settings, data, self.published)
        super().__init__(settings, data, model_dir, TensorCheckpoints(model_dir, settings.keep_checkpoints))
        check_warmup(settings, self.steps)

    @property
    def description(self) -> ModelDescription:
        return ModelDescription(config=self.config.model_dump(), recipe=self.data.recipe, tokenizer=self.data.tokenizer)

    def prepare_machine(self) -> None:
        if self.is_finished:
            return
        load_tensorflow()
        if self.published and not self.saved and not self.data.start_from:
            logger.info("Found the starting weights in %s", ", ".join(self.published.weight_files))
        from pretrain_ops.training.builtin.devices import choose_devices

        choose_devices(self.settings, self.batch_size, self.data.keeps_order)

    def _model_identity(self) -> dict[str, Any]:
        return {"model": self.settings.model, **self.config.model_dump()}

    def _take_steps(self) -> Checkpoint:
        load_tensorflow()
        from pretrain_ops.training.builtin import loop

        if self.data.tokenizer:  # With this copy, the model can be exported after its build is gone.
            copy(self.data.tokenizer_path, files.join(self.model_dir, self.data.tokenizer.name))
        objective = pkgutil.resolve_name(self.config.objective_class)(self.config, self.settings, self.data)
        return loop.run(objective, self)


def _check_whole_batches(data: TrainingData) -> None:
    if batch_size := data.layout.get("batch_size"):
        for file in [*data.files, *data.validation_files]:
            if file.records % batch_size:
                raise InputError(
                    f"{file.location} has {file.records} records, which are not whole batches of {batch_size}. "
                    "Build it again."
                )
