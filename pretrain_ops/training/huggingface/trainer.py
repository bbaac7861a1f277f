"""`transformers.Trainer` on a build's batches, in one of the run's processes."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch
import transformers

from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.progress import still_working
from pretrain_ops.training.huggingface.arguments import training_arguments
from pretrain_ops.training.huggingface.batches import TrainingBatches, held_out_batches
from pretrain_ops.training.huggingface.objectives import Tensors
from pretrain_ops.training.huggingface.recorder import Recorder
from pretrain_ops.training.huggingface.weights import load_model
from pretrain_ops.training.job import joined_scores
from pretrain_ops.training.stopping import catching_sigterm

if TYPE_CHECKING:
    from pretrain_ops.training.huggingface.run_plan import TransformersPlan

logger = logging.getLogger(__name__)


def train(plan: TransformersPlan) -> None:
    """Take the steps that the plan has left."""
    transformers.logging.disable_progress_bar()
    if plan.processes > 1 and os.environ["RANK"] != "0":
        logging.getLogger("pretrain_ops").setLevel(logging.ERROR)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Standard output is kept for our own JSON.
            with still_working("Loading the model"):
                trainer = BuildTrainer(plan)
            with catching_sigterm() as trainer.terminated, Recorder(plan, trainer) as recorder:
                trainer.add_callback(recorder)
                trainer.train(resume_from_checkpoint=plan.weights_folder if plan.saved else None)
    except torch.OutOfMemoryError as error:
        raise PretrainOpsError(
            f"Training ran out of GPU memory. Lower training.batch_size from {plan.batch_size} and raise "
            "gradient_accumulation_steps in training.arguments, or set gradient_checkpointing there, or use more GPUs."
        ) from error
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


class BuildTrainer(transformers.Trainer):
    """A step's loss is the mean over all its targets, however processes and accumulated batches divide them."""

    def __init__(self, plan: TransformersPlan) -> None:
        model = load_model(plan)
        width, rows = model.get_input_embeddings().embedding_dim, plan.batch_size // plan.processes
        folder = plan.checkpoints.local_folder
        uses_cache = getattr(model.config, "use_cache", False)
        super().__init__(model, training_arguments(plan.settings, width, plan.steps, rows, plan.on_gpus, folder))
        model.config.use_cache = uses_cache  # The Trainer turns it off, and the saved model would generate slowly.
        self.remove_callback(transformers.PrinterCallback)
        self.plan, self.objective = plan, plan.objective
        self.terminated: Any = None
        self.is_stopping, self.tokens, self.seconds_waited = False, 0, 0.0
        precision = "bfloat16" if self.args.bf16 else "float16" if self.args.fp16 else "float32"
        devices = f"{plan.processes} x {torch.cuda.get_device_name() if plan.on_gpus else 'CPU'}"
        size = f"{model.num_parameters():,}"
        logger.info("Training %s, of %s parameters, in %s on %s", type(model).__name__, size, precision, devices)

    def get_train_dataloader(self) -> Any:
        """Return a loader that Accelerate has not wrapped, since each process already reads only its own rows."""
        args = self.args
        return torch.utils.data.DataLoader(
            TrainingBatches(self.plan.reading, args.per_device_train_batch_size, args.process_index, args.world_size),
            batch_size=None,
            num_workers=args.dataloader_num_workers,
            prefetch_factor=args.dataloader_prefetch_factor,
            pin_memory=args.dataloader_pin_memory,
        )

    def get_batch_samples(self, batches: Iterator[Tensors], count: int, device: Any) -> tuple[list[Tensors], None]:
        started = time.monotonic()
        taken = [next(batches) for _ in range(count)]
        inputs = [self.objective.inputs(batch, self.model) for batch in taken]
        targets = [self.objective.targets(each["labels"]) for each in inputs]
        own = [sum(targets), sum(map(self.objective.tokens, taken)), self.terminated.is_set()]
        self.seconds_waited += time.monotonic() - started
        all_targets, tokens, signals = self._summed(own)
        self.tokens += int(tokens)
        self.is_stopping = bool(signals)
        # The Trainer takes the mean over batches and processes.
        scale = count * self.args.world_size / max(all_targets, 1)
        return [each | {"weight": number * scale} for each, number in zip(inputs, targets, strict=True)], None

    def compute_loss(self, model: Any, inputs: Tensors, *_: Any, **__: Any) -> Any:
        inputs = dict(inputs)
        if weight := inputs.pop("weight"):
            return super().compute_loss(model, inputs) * weight
        # The mean over no targets is NaN, and the other processes still wait for this one's gradients.
        return model(**inputs).logits.sum() * 0

    def score(self) -> dict[str, float]:
        """Evaluate the held-out split, and each source's part of it."""
        self.model.eval()
        with torch.no_grad():
            return joined_scores({source: self._score(batches) for source, batches in self._held_out.items()})

    @functools.cached_property
    def _held_out(self) -> dict[str | None, list[Tensors]]:
        data = self.plan.data
        return {
            source: held_out_batches(data, split, self.plan.batch_size, most)
            for source, (split, most) in data.evaluations(self.plan.settings.eval_batches).items()
        }

    def _score(self, batches: list[Tensors]) -> dict[str, float]:
        loss, right, count = 0.0, 0, 0
        for batch in batches:
            own = torch.arange(len(batch["input_ids"]))[self.args.process_index :: self.args.world_size]
            for rows in own.split(self.args.per_device_eval_batch_size):
                inputs = self.objective.inputs({name: each[rows] for name, each in batch.items()}, self.model)
                if targets := self.objective.targets(inputs["labels"]):
                    inputs = self._prepare_inputs(inputs)
                    outputs = self.model(**inputs)
                    loss += float(outputs.loss) * targets
                    right += int(self.objective.right_answers(outputs.logits, inputs["labels"]))
                    count += targets
                    del outputs  # Otherwise two batches' logits would be in memory at once.
        all_loss, all_right, total = self._summed([loss, right, count])
        return {"loss": all_loss / max(total, 1), f"{self.objective.target_name}accuracy": all_right / max(total, 1)}

    def _summed(self, numbers: Sequence[float]) -> list[float]:
        if not torch.distributed.is_initialized():
            return list(numbers)
        total = torch.tensor(numbers, dtype=torch.float64, device=self.args.device)
        torch.distributed.all_reduce(total)
        return list(total.tolist())
