"""What happens between the Trainer's steps: metrics, progress, evaluations and checkpoints."""

from __future__ import annotations

import contextlib
import logging
import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self

import torch
import transformers

from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.store.keys import key_of
from pretrain_ops.training.checkpoints import Checkpoint
from pretrain_ops.training.metrics import Metrics
from pretrain_ops.training.progress import TrainingProgress
from pretrain_ops.training.readings import note_divergence
from pretrain_ops.training.stopping import stopped_at

if TYPE_CHECKING:
    from pretrain_ops.training.huggingface.run_plan import TransformersPlan
    from pretrain_ops.training.huggingface.trainer import BuildTrainer

logger = logging.getLogger(__name__)


class Recorder(transformers.TrainerCallback):
    """Every process evaluates and saves. Only the first writes metrics, and commits checkpoints from a thread."""

    def __init__(self, plan: TransformersPlan, trainer: BuildTrainer) -> None:
        self._plan, self._trainer = plan, trainer
        self._first_loss = plan.saved.first_loss if plan.saved else math.nan
        self._loss, self._scores = math.nan, dict[str, float]()
        self._metrics = Metrics(plan.model_dir, plan.steps_done) if trainer.args.process_index == 0 else None
        self._tokenizer_files = plan.tokenizer_files() if self._metrics else None
        self._progress, self._stack = TrainingProgress(plan.steps_done, plan.steps), contextlib.ExitStack()
        self._storer = ThreadPoolExecutor(1, "checkpoints")
        self._stored: Future[None] = self._storer.submit(lambda: None)
        # A checkpoint would bring back its own learning rate and decay, whatever the spec now says.
        groups = trainer.create_optimizer().param_groups
        self._groups = [{key: value for key, value in group.items() if key != "params"} for group in groups]

    def __enter__(self) -> Self:
        self._stack.enter_context(self._progress)
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self._stored.result()
            if self._metrics:
                self._metrics.flush()

    def on_train_begin(self, args: Any, state: Any, control: Any, optimizer: Any, lr_scheduler: Any, **_: Any) -> None:
        if not self._plan.saved:
            self._record(0, {}, self._evaluate())
        elif isinstance(lr_scheduler, torch.optim.lr_scheduler.LambdaLR):
            lr_scheduler.base_lrs = [group["lr"] for group in self._groups]
            for group, wanted, rate in zip(optimizer.param_groups, self._groups, lr_scheduler.lr_lambdas, strict=True):
                group.update(wanted, lr=wanted["lr"] * rate(lr_scheduler.last_epoch))
            lr_scheduler._last_lr = [group["lr"] for group in optimizer.param_groups]

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Dropout depends on the step and the process, and not on what ran before."""
        torch.manual_seed(int(key_of([args.seed, state.global_step, args.process_index])[:15], 16))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step, settings = state.global_step, self._plan.settings
        control.should_save = (
            self._trainer.is_stopping or step == self._plan.steps or not step % settings.checkpoint_every
        )
        control.should_log |= control.should_save or step == self._plan.steps_done + 1 or not step % settings.eval_every

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        state.log_history.clear()  # Each checkpoint would hold all of it.
        if "loss" not in logs:
            return
        step, trainer, self._loss = state.global_step, self._trainer, logs["loss"]
        norm = logs.get("grad_norm", math.nan)
        if not math.isfinite(self._loss):
            raise self._diverged(f"The loss of step {step} is {self._loss}", step)
        if step == 1:
            self._first_loss = self._loss
        line = {"loss": self._loss, "learning_rate": logs["learning_rate"], "data_seconds": trainer.seconds_waited}
        line["tokens_per_second"] = self._progress.update(step, self._loss, trainer.tokens)
        trainer.tokens, trainer.seconds_waited = 0, 0.0
        is_due = step == self._plan.steps or not (step % self._plan.settings.eval_every or trainer.is_stopping)
        self._scores = self._evaluate() if is_due else {}
        if control.should_save and not all(each.isfinite().all() for each in trainer.model.parameters()):
            raise self._diverged(f"Step {step} left weights that are not finite", step)
        self._record(step, line | ({"gradient_norm": norm} if math.isfinite(norm) else {}), self._scores)
        if self._stored.done():
            self._stored.result()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        plan, step = self._plan, state.global_step
        self._trainer.accelerator.wait_for_everyone()
        if self._metrics:
            checkpoint = plan.checkpoint(step, self._first_loss, self._loss, self._scores)
            self._stored.result()  # If storing is slower than training, checkpoints must not pile up on the disk.
            self._stored = self._storer.submit(self._store, checkpoint, self._metrics.start_flush())
        if self._trainer.is_stopping and step < plan.steps:
            self._stored.result()
            self._trainer.accelerator.wait_for_everyone()
            raise stopped_at(step, plan.steps)

    def _store(self, checkpoint: Checkpoint, metrics_written: Future[None]) -> None:
        metrics_written.result()  # A checkpoint must never be ahead of the metrics, or resuming would leave a gap.
        self._plan.checkpoints.store(checkpoint, self._tokenizer_files if checkpoint.step == self._plan.steps else None)
        logger.info("Saved the checkpoint of step %d", checkpoint.step)

    def _evaluate(self) -> dict[str, float]:
        with self._progress.paused():
            return self._trainer.score()

    def _record(self, step: int, training: dict[str, float], validation: dict[str, float]) -> None:
        if self._metrics:
            self._metrics.add(step, training, validation)

    def _diverged(self, symptom: str, step: int) -> PretrainOpsError:
        model_dir = self._plan.model_dir
        return PretrainOpsError(
            f"{symptom}, with a peak learning rate of {self._trainer.args.learning_rate:.3g}. Any checkpoint is kept "
            f"in {model_dir}. Lower training.learning_rate, or raise training.arguments.warmup_steps. "
            + note_divergence(model_dir, step)
        )
