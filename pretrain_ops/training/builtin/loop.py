"""The training loop. It knows a model and its data only as an `Objective`."""

import contextlib
import logging
import math
import re
from collections.abc import Iterator

import tensorflow as tf

from pretrain_ops.errors import PretrainOpsError, RunError
from pretrain_ops.progress import still_working
from pretrain_ops.training.builtin import batches, starting_weights
from pretrain_ops.training.builtin.devices import Devices, choose_devices
from pretrain_ops.training.builtin.learner import Learner, StepResult
from pretrain_ops.training.builtin.loss_scale import LossScale
from pretrain_ops.training.builtin.objective import Objective
from pretrain_ops.training.builtin.run_plan import BuiltinPlan
from pretrain_ops.training.builtin.schedule import learning_rate_at
from pretrain_ops.training.checkpoints import Checkpoint
from pretrain_ops.training.job import joined_scores
from pretrain_ops.training.metrics import Metrics
from pretrain_ops.training.progress import TrainingProgress
from pretrain_ops.training.readings import note_divergence
from pretrain_ops.training.stopping import catching_sigterm, stopped_at

logger = logging.getLogger(__name__)


def run(objective: Objective, plan: BuiltinPlan) -> Checkpoint:
    """Take the steps that the plan has left, and return the last checkpoint."""
    devices = choose_devices(plan.settings, plan.batch_size, plan.data.keeps_order)
    try:
        return _Run(objective, plan, devices).finish()
    except tf.errors.ResourceExhaustedError as error:
        smaller = "recipe.bsz_per_host" if plan.data.keeps_order else "training.batch_size"
        raise PretrainOpsError(
            f"Training ran out of memory or disk: {error.message}\nIf it is memory, use more GPUs or a smaller "
            f"training.model, or lower {smaller} from {plan.batch_size} and raise training.accumulation_steps."
        ) from error
    except tf.errors.OpError as error:
        raise RunError(f"Training failed: {_cause_of(error)}\nA retry resumes from the last checkpoint.") from error


class _Run:
    def __init__(self, objective: Objective, plan: BuiltinPlan, devices: Devices) -> None:
        self._plan, self._settings, self._saved = plan, plan.settings, plan.saved
        self._steps_done = plan.saved.step if plan.saved else 0
        self._first_loss = plan.saved.first_loss if plan.saved else math.nan
        self._loss_scale = LossScale(devices.precision, plan.saved.loss_scale if plan.saved else None)
        self._metrics = Metrics(plan.model_dir, self._steps_done)
        with still_working("Making the model"):
            self._learner = learner = Learner(objective, devices)
        logger.info("Training %s parameters %s", f"{learner.model.count_params():,}", devices.describe())
        if plan.saved:
            learner.restore(plan.checkpoints.reader(self._steps_done))
        else:
            starting_weights.load(learner.model, plan)
        self._batches = learner.share(batches.training_batches(objective, plan.batch_size, plan.reading.first_position))
        self._held_out = {
            source: learner.share(batches.validation_batches(objective, split, plan.batch_size, most))
            for source, (split, most) in plan.data.evaluations(plan.settings.eval_batches).items()
        }

    def finish(self) -> Checkpoint:
        try:
            self._take_steps()
        finally:
            self._metrics.flush()
        assert self._saved
        return self._saved

    def _take_steps(self) -> None:
        settings, steps = self._settings, self._plan.steps
        stream = iter(self._batches)
        with catching_sigterm() as terminated, TrainingProgress(self._steps_done, steps) as progress:
            if not self._steps_done and self._held_out:
                self._metrics.add(0, {}, self._evaluate(progress))
            for step in range(self._steps_done + 1, steps + 1):
                learning_rate = learning_rate_at(step, steps, settings)
                with _reading_records():
                    taken = [next(stream) for _ in range(settings.accumulation_steps)]
                result = self._learner.learn(taken, step, learning_rate, self._loss_scale.value)
                self._check(result, step, learning_rate)
                loss = result.metrics["loss"]
                if step == 1:
                    self._first_loss = loss
                line = {**result.metrics, "learning_rate": learning_rate}
                line["tokens_per_second"] = progress.update(step, loss, result.tokens)
                if math.isfinite(result.gradient_norm):
                    line["gradient_norm"] = result.gradient_norm

                stopping = terminated.is_set() and step < steps
                is_due = step == steps or (step % settings.eval_every == 0 and not stopping)
                scores = self._evaluate(progress) if is_due else {}
                self._metrics.add(step, line, scores)
                if stopping or step == steps or step % settings.checkpoint_every == 0:
                    self._save(step, loss, scores, learning_rate)
                if stopping:
                    raise stopped_at(step, steps)

    def _check(self, result: StepResult, step: int, learning_rate: float) -> None:
        if not math.isfinite(loss := result.metrics["loss"]):
            raise self._diverged(f"The loss of step {step} is {loss}", step, learning_rate)
        if math.isfinite(result.gradient_norm):
            self._loss_scale.grow(step)
        elif not self._loss_scale.shrink():
            raise self._diverged(f"The gradient of step {step} is not finite", step, learning_rate)

    def _evaluate(self, progress: TrainingProgress) -> dict[str, float]:
        with progress.paused(), _reading_records():
            return joined_scores({source: self._learner.evaluate(each) for source, each in self._held_out.items()})

    def _save(self, step: int, loss: float, scores: dict[str, float], learning_rate: float) -> None:
        if not self._learner.weights_are_finite() or not all(map(math.isfinite, scores.values())):
            symptom = f"Step {step} left weights that are not finite, or that make the validation scores overflow"
            raise self._diverged(symptom, step, learning_rate)
        # A checkpoint must never be ahead of the metrics, or a resumed run would leave a gap in them.
        self._metrics.flush()
        own = {"loss_scale": self._loss_scale.saved, "model": self._plan.description}
        checkpoint = self._plan.checkpoint(step, self._first_loss, loss, scores).model_copy(update=own)
        self._plan.checkpoints.save(checkpoint, self._learner.snapshot())
        self._saved = checkpoint
        logger.info("Saved the checkpoint of step %d", step)

    def _diverged(self, symptom: str, step: int, learning_rate: float) -> PretrainOpsError:
        kept = f"The checkpoint of step {self._saved.step} is kept" if self._saved else "There is no checkpoint yet"
        tracing = note_divergence(self._plan.model_dir, step)
        return PretrainOpsError(
            f"{symptom}, at a learning rate of {learning_rate:.3g}. {kept} in {self._plan.model_dir}. "
            f"Lower training.learning_rate, or raise training.warmup_steps. {tracing}"
        )


@contextlib.contextmanager
def _reading_records() -> Iterator[None]:
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        raise PretrainOpsError(
            f"The records are not what their manifest describes: {_cause_of(error)}\n"
            "Run `pretrain-ops validate` on the build to check its other files."
        ) from error


def _cause_of(error: tf.errors.OpError) -> str:
    """An exception of the Python reader arrives with TensorFlow's node before it, and its traceback after it."""
    return re.sub(r"^(\{\{.*?\}\} )*(ValueError: )?", "", str(error.message).partition("\nTraceback")[0])
