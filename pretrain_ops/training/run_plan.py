"""What both trainers decide and check about a run before a device is taken or a GPU is rented."""

import contextlib
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pretrain_ops.errors import InputError
from pretrain_ops.loading.batch_plan import DEFAULT_BATCH_SIZE
from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.spec.training import TrainerSettings
from pretrain_ops.training.checkpoints import Checkpoint, Checkpoints
from pretrain_ops.training.job import TrainingData, TrainingResult
from pretrain_ops.training.readings import Reading, note_reading

logger = logging.getLogger(__name__)

_FREE_TO_CHANGE_BETWEEN_RUNS = {"build", "seed", "mem_len", "reuse_len"}


class RunPlan(ABC):
    """A checked training run. It is the only interface between a trainer and its launcher, local or on Vertex AI."""

    extra: ClassVar[str]
    """The extra that a machine needs to train."""

    def __init__(self, settings: TrainerSettings, data: TrainingData, model_dir: str, checkpoints: Checkpoints) -> None:
        """Raise InputError if this run cannot work."""
        self.settings, self.data, self.model_dir, self.checkpoints = settings, data, model_dir, checkpoints
        self.batch_size: int = data.layout.get("batch_size") or settings.batch_size or DEFAULT_BATCH_SIZE
        self.rows_in_step = self.batch_size * settings.batches_in_step
        if not (total := data.train.records):
            raise InputError("The build has no training records. Use more text.")
        self.steps = settings.steps or math.ceil((settings.epochs or 0) * total / self.rows_in_step)
        with using_model_dir(model_dir):
            self.saved = checkpoints.newest()
        if self.saved:
            self._check_resumable(self.saved)
        elif data.start_from:
            self._check_continuable(data.start_from)

    @abstractmethod
    def prepare_machine(self) -> None:
        """Fetch the starting weights, and only then look at the devices. Raise InputError if they cannot train."""

    @abstractmethod
    def _model_identity(self) -> dict[str, Any]: ...

    @abstractmethod
    def _take_steps(self) -> Checkpoint: ...

    def train(self) -> TrainingResult:
        """Take the steps that are left after the newest checkpoint, if there is one."""
        if self.saved and self.is_finished:
            logger.info("%s is already trained for %d steps", self.model_dir, self.steps)
            return self.saved.result(self.model_dir)
        if self.saved:
            logger.info("Resuming after step %d", self.saved.step)
            if self.saved.order_version != ORDER_VERSION:
                logger.warning(
                    "An earlier release read the records in another order. The rest of this epoch may repeat some "
                    "records and skip others. Later epochs read every record."
                )
        with using_model_dir(self.model_dir):
            self.checkpoints.create_folder()
            self.checkpoints.prune()
            note_reading(self.model_dir, self.reading)
        return self._take_steps().result(self.model_dir)

    def checkpoint(self, step: int, first_loss: float, loss: float, scores: dict[str, float]) -> Checkpoint:
        return Checkpoint(
            step=step,
            first_loss=first_loss,
            last_loss=loss,
            identity=self.identity,
            settings=self.settings.run_settings(),
            records_read=self.reading.position_after(step),
            order_version=ORDER_VERSION,
            validation=scores or None,
        )

    @property
    def is_finished(self) -> bool:
        return self.saved is not None and self.saved.step == self.steps

    @property
    def steps_done(self) -> int:
        return self.saved.step if self.saved else 0

    @property
    def reading(self) -> Reading:
        return Reading(
            build=self.data.build,
            build_id=self.data.build_id,
            records_id=self.data.records_id,
            seed=self.settings.seed,
            first_step=self.steps_done + 1,
            last_step=self.steps,
            first_position=self.saved.records_read if self.saved else 0,
            rows_in_step=self.rows_in_step,
        )

    @property
    def identity(self) -> dict[str, Any]:
        """The data and the model's shape. A checkpoint is resumed only if all of this is unchanged."""
        return {
            **self._model_identity(),
            "tokenizer": self.data.tokenizer and self.data.tokenizer.key,
            "lower_case": self.data.is_lower_cased,
            "build": self.data.records_id,
            # The seed orders the records, so with another one their count would mean another place in the data.
            "seed": self.settings.seed,
        }

    def _check_resumable(self, saved: Checkpoint) -> None:
        fix = "set training.model_dir to another folder, or delete this one to start again"
        if differences := _differences(_with_trainer(saved.identity), _with_trainer(self.identity)):
            raise InputError(
                f"{self.model_dir} holds a checkpoint of another model or other data ({differences}). "
                f"Go back to what it was trained with, {fix}."
            )
        if saved.step > self.steps:
            key = "steps" if self.settings.steps else "epochs"
            raise InputError(
                f"training.{key} is {getattr(self.settings, key)}, but {self.model_dir} is already at step "
                f"{saved.step}, past step {self.steps}. Raise training.{key}, {fix}."
            )
        if differences := _differences(saved.settings, self.settings.run_settings()):
            logger.warning("Steps up to %d were trained with other settings (%s)", saved.step, differences)

    def _check_continuable(self, earlier_dir: str) -> None:
        fix = "Set training.on_new_build to `restart` for one run"
        if not (earlier := Checkpoints(earlier_dir).newest()):
            raise InputError(f"{earlier_dir} has no checkpoint to continue from. {fix}.")
        lasting = {key: value for key, value in earlier.identity.items() if key not in _FREE_TO_CHANGE_BETWEEN_RUNS}
        if differences := _differences(_with_trainer(lasting), _with_trainer(self.identity)):
            raise InputError(f"The weights in {earlier_dir} do not fit this model and data ({differences}). {fix}.")


@contextlib.contextmanager
def using_model_dir(model_dir: str) -> Iterator[None]:
    try:
        yield
    except (InputError, FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"{model_dir} cannot hold the model: {error}\n"
            "Set training.model_dir to a folder or a bucket's URL that you can write to."
        ) from error


def _with_trainer(identity: Mapping[str, Any]) -> dict[str, Any]:
    return {"trainer": "builtin", **identity}


def _differences(saved: Mapping[str, Any], current: Mapping[str, Any]) -> str:
    """Describe the differences. Only keys that both have are compared, so that a release may add some."""
    keys = [key for key in saved if key in current and saved[key] != current[key]]
    return "; ".join(f"{key} was {saved[key]}, now {current[key]}" for key in keys)
