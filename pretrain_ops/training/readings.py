"""Which records each step of a training read, as `readings.json` in its `model_dir` tells."""

import shlex

import numpy as np

from pretrain_ops.errors import InputError
from pretrain_ops.loading.order import ORDER_VERSION, order_of
from pretrain_ops.loading.split import Split
from pretrain_ops.records.schema import Indices
from pretrain_ops.storage import files
from pretrain_ops.store.stored import Stored
from pretrain_ops.training.checkpoints import Checkpoints
from pretrain_ops.training.metrics import last_step

READINGS_NAME = "readings.json"


class Reading(Stored):
    """The steps from one start or resume on. They read consecutive positions of the seed's order."""

    build: str
    build_id: str
    records_id: str
    seed: int
    first_step: int
    last_step: int
    first_position: int
    rows_in_step: int
    """The batch size over all devices, times the batches that are accumulated."""
    order_version: int = ORDER_VERSION

    def position_after(self, step: int) -> int:
        return self.first_position + (step - self.first_step + 1) * self.rows_in_step

    def records_at(self, step: int, split: Split) -> Indices:
        """Return the numbers of a step's records in the build's train split."""
        positions = np.arange(self.position_after(step - 1), self.position_after(step))
        return order_of(split, self.seed).records_at(positions)


class _Readings(Stored):
    readings: list[Reading]
    diverged_at: int = 0
    """The step that gave a loss or weights that are not finite. It is in neither the metrics nor a checkpoint."""


def note_reading(model_dir: str, reading: Reading) -> None:
    """Record a run's start or resume, replacing the record of any steps that it will repeat."""
    earlier = [each for each in _stored(model_dir).readings if each.first_step < reading.first_step]
    if earlier:
        earlier[-1] = earlier[-1].model_copy(update={"last_step": reading.first_step - 1})
    files.write_bytes(files.join(model_dir, READINGS_NAME), _Readings(readings=[*earlier, reading]).to_json())


def note_divergence(model_dir: str, step: int) -> str:
    """Make the step traceable, and return the sentence that says how."""
    noted = _stored(model_dir).model_copy(update={"diverged_at": step})
    files.write_bytes(files.join(model_dir, READINGS_NAME), noted.to_json())
    return f"`pretrain-ops trace {shlex.quote(model_dir)} --step {step}` lists the documents of that step."


def reading_of(model_dir: str, step: int) -> Reading:
    stored = _stored(model_dir)
    if not (readings := stored.readings):
        raise InputError(
            f"{model_dir} has no {READINGS_NAME}, so its steps cannot be traced. Name the model_dir of a training by "
            "the built-in or the transformers trainer. Release 0.1.0 wrote no such file."
        )
    saved = Checkpoints(model_dir).newest()
    first, last = readings[0].first_step, max(saved.step if saved else 0, last_step(model_dir), stored.diverged_at)
    found = next((each for each in readings if each.first_step <= step <= min(each.last_step, last)), None)
    if not found:
        known = f"its steps are {first:,} to {last:,}" if last >= first else "it has taken none yet"
        raise InputError(f"{model_dir} has no record of step {step:,}; {known}.")
    if found.order_version != ORDER_VERSION:
        raise InputError(
            f"Step {step:,} was trained by a release that read the records in another order. "
            "Use that release to trace it."
        )
    return found


def _stored(model_dir: str) -> _Readings:
    return _Readings.load_if_sound(files.join(model_dir, READINGS_NAME)) or _Readings(readings=[])
