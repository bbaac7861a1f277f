"""A run of the transformers trainer. Its plan is pickled for the processes that `torchrun` starts."""

import copy
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

import torch

from pretrain_ops.errors import InputError
from pretrain_ops.spec.transformers import TransformersTraining
from pretrain_ops.storage import files
from pretrain_ops.training.batch_division import check_batch_divides
from pretrain_ops.training.checkpoints import Checkpoint
from pretrain_ops.training.compatibility import check_fit
from pretrain_ops.training.gpus import check_cpu_is_meant
from pretrain_ops.training.huggingface.arguments import check_arguments
from pretrain_ops.training.huggingface.batches import TrainingBatches
from pretrain_ops.training.huggingface.checkpoints import FolderCheckpoints
from pretrain_ops.training.huggingface.dry_run import dry_run, empty_model, usable_positions
from pretrain_ops.training.huggingface.model_config import (
    ATTENTION,
    explaining_config_errors,
    fit_new_model,
    make_config,
    published_values,
)
from pretrain_ops.training.huggingface.objectives import OBJECTIVES, Causal
from pretrain_ops.training.huggingface.processes import train_in_processes
from pretrain_ops.training.huggingface.tokenizer import model_tokenizer
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.published import PublishedModel
from pretrain_ops.training.readings import READINGS_NAME
from pretrain_ops.training.run_plan import RunPlan

logger = logging.getLogger(__name__)

_MASKING_ATTENTION = (None, "sdpa", "eager", "flex_attention")
"""FlashAttention finds the documents only in a batch of one row."""
_CUDA_ADVICE = (
    "Install a build of PyTorch for a CUDA that the driver has: nvidia-smi shows the highest, and "
    "https://pytorch.org/get-started/locally/ gives the command."
)


class TransformersPlan(RunPlan):
    extra = "torch"
    settings: TransformersTraining
    checkpoints: FolderCheckpoints

    def __init__(self, settings: TransformersTraining, data: TrainingData, model_dir: str) -> None:
        self.objective = OBJECTIVES[data.recipe["kind"]](data.recipe)
        super().__init__(settings, data, model_dir, FolderCheckpoints(model_dir, settings.keep_checkpoints))
        self.on_gpus, self.processes, self.weights_folder = False, 1, ""
        if self.is_finished:
            return
        if files.is_file(files.join(model_dir, "config.json")) and not files.is_file(
            files.join(model_dir, READINGS_NAME)
        ):
            raise InputError(
                f"training.model_dir: {model_dir} holds a model that this run would write over. Name another folder. "
                "To start from that model, put its folder in training.model."
            )
        check_arguments(settings)
        published = PublishedModel(settings.model) if settings.model else None
        self._published_weights = None if settings.is_from_scratch else published
        self._earlier_weights = PublishedModel(data.start_from) if data.start_from else None
        values = published_values(settings, published)
        self.config = make_config(values, settings.config, self.objective)
        with explaining_config_errors(self.config.model_type):
            if settings.is_from_scratch:
                fit_new_model(self.config, settings.config, self.objective, data)
            name, vocab_size = settings.model or self.config.model_type, self.config.get_text_config().vocab_size
            check_fit(name, self._published_weights, vocab_size, data, self._mismatches(values))

    def prepare_machine(self) -> None:
        if self.is_finished:
            return
        if self.saved:
            self.weights_folder = self.checkpoints.fetch(self.saved)
        elif weights := self._earlier_weights or self._published_weights:
            logger.info("Starting from the weights in %s", weights.place)
            weights.json("generation_config.json")  # This fetches it into the same folder.
            self.weights_folder = os.path.dirname(weights.weight_files[0])
        gpus = torch.cuda.device_count() if self.settings.device != "cpu" and torch.cuda.is_available() else 0
        if not gpus:
            check_cpu_is_meant(self.settings.device, f"PyTorch {torch.__version__}", _CUDA_ADVICE)
        self.on_gpus, self.processes = bool(gpus), self.settings.processes or gpus or 1
        if gpus and self.processes != gpus:
            raise InputError(
                f"training.processes is {self.processes}, but must equal the number of visible GPUs ({gpus}). "
                "Remove it, and choose GPUs with CUDA_VISIBLE_DEVICES."
            )
        kind, fewer = ("GPU", "CUDA_VISIBLE_DEVICES={numbers}") if gpus else ("CPU worker", "processes: {count}")
        check_batch_divides(self.batch_size, False, self.processes, kind, fewer)

    def tokenizer_files(self) -> dict[str, bytes]:
        return model_tokenizer(self.data, self.config, self._positions, self._published_weights)

    @property
    def _length(self) -> int:
        if self.data.recipe["kind"] == "span_corruption":  # Its records are longer than the inputs made of them.
            return int(self.data.recipe["input_length"])
        return next(feature.length for feature in self.data.schema if feature.name == "input_ids")

    def _mismatches(self, values: dict[str, Any]) -> Iterator[str]:
        changes, text_config = self.settings.config, self.config.get_text_config()
        model = empty_model(copy.deepcopy(self.config), self.objective)
        problems = []
        if (missing := self._length - (usable_positions(model) or self._length)) > 0:
            key = self.config.attribute_map.get("max_position_embeddings", "max_position_embeddings")
            if self.settings.is_from_scratch and not changes.keys() & {key, "max_position_embeddings"}:
                text_config.max_position_embeddings += missing
                model = empty_model(copy.deepcopy(self.config), self.objective)
            else:
                problems.append(
                    f"it has {self._length - missing} positions, but the records are {self._length} tokens long. "
                    f"Lower recipe.{self.objective.length_key}"
                )
        self._positions = usable_positions(model)
        if self._published_weights and changes:
            original = empty_model(make_config(values, {}, self.objective), self.objective)
            shapes = {name: each.shape for name, each in original.named_parameters()}
            if lacking := [name for name, each in model.named_parameters() if shapes.get(name) != each.shape]:
                problems.append(
                    f"training.config changes or adds {len(lacking)} of its weights, such as {lacking[0]}. "
                    "Set training.from_scratch to true, or only lower its number of layers"
                )
        if isinstance(self.objective, Causal) and changes.get(ATTENTION) not in _MASKING_ATTENTION:
            problems.append(f"{changes[ATTENTION]} would let a row's documents see each other. Use flex_attention")
        yield from problems
        if not problems and text_config.vocab_size >= self.data.vocab_size:
            record = next(iter(TrainingBatches(self.reading, 1, 0, 1)))
            yield from dry_run(model, self.objective, record, self.data.vocab_size)

    def _model_identity(self) -> dict[str, Any]:
        shape = {key: value for key, value in self.settings.config.items() if key != ATTENTION}
        model = self.settings.model_dump(include={"model", "from_scratch"})
        return {"trainer": "transformers", **model, "config": shape, "labels": self.data.recipe.get("labels")}

    def _take_steps(self) -> Checkpoint:
        from pretrain_ops.training.huggingface.trainer import train

        self.checkpoints.remove_folders(before=sys.maxsize)
        if self.processes == 1:
            train(self)
        else:
            train_in_processes(train, self, self.processes)
        last = self.checkpoints.newest()
        assert last, "A run that ends without an error has saved its last step."
        return last
