"""A model, its optimizer and the state that it carries between batches (XLNet's memory), mirrored on the devices."""

import functools
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pretrain_ops.training.builtin.config import ModelConfig
from pretrain_ops.training.builtin.devices import Devices
from pretrain_ops.training.builtin.dropout import NO_DROPOUT, Dropout
from pretrain_ops.training.builtin.model import Model
from pretrain_ops.training.builtin.objective import Objective, Outcome, Rows
from pretrain_ops.training.builtin.optimizer import AdamW
from pretrain_ops.training.builtin.randomness import Purpose, key_for

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16", "float16": "mixed_float16"}

Sums = dict[str, tf.Tensor]
Gradients = list[tf.Tensor]
ReadTensor = Callable[[str], tf.Tensor]


class StepResult(NamedTuple):
    metrics: dict[str, float]
    """The metrics before the update. `loss` is always among them."""
    tokens: int
    gradient_norm: float
    """If it is not finite, the weights were left as they were."""


def build_model(config: ModelConfig, seed: int, precision: str = "float32") -> Model:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(_POLICIES[precision])
    try:
        model: Model = pkgutil.resolve_name(config.model_class)(config, seed)
    finally:
        keras.config.set_dtype_policy(before)
    return model


def restore_weights(model: Model, read: ReadTensor) -> None:
    for weight in model.trainable_weights:
        weight.assign(read(f"model/{weight.path}"))


class Learner:
    def __init__(self, objective: Objective, devices: Devices) -> None:
        self._objective = objective
        self._settings = settings = objective.settings
        self._strategy = tf.distribute.MirroredStrategy(devices.names)
        with self._strategy.scope():
            self.model = build_model(objective.config, settings.seed, devices.precision)
            self._weights = {weight.path: weight.value for weight in self.model.trainable_weights}
            self._optimizer = AdamW(self._weights, settings.weight_decay, settings.max_gradient_norm)
        self._carry = self._share_rows(objective.initial_carry())

        # Sums over devices cannot be made inside an XLA cluster, so only each device's own work is compiled.
        def for_device(function: Callable[..., Any]) -> Callable[..., Any]:
            return tf.function(function, autograph=False, jit_compile=True) if devices.xla else function

        self._differentiate, self._infer = for_device(self._own_gradients), for_device(self._own_outcome)
        self._count, self._backward, self._forward, self._add, self._update = (
            tf.function(function, autograph=False)
            for function in (self._all_counts, self._all_gradients, self._all_outcomes, self._added, self._apply)
        )

    def share(self, batches: tf.data.Dataset) -> Iterable[Rows]:
        shared: Iterable[Rows] = self._strategy.experimental_distribute_dataset(batches)
        return shared

    def learn(self, batches: Sequence[Rows], step: int, learning_rate: float, loss_scale: float) -> StepResult:
        """Update the weights once, as if the batches were one."""
        tokens, targets = _total(map(self._count, batches))
        scale, gradients, outcomes = tf.constant(loss_scale, tf.float32), None, []
        for index, batch in enumerate(batches):
            key = key_for(self._settings.seed, Purpose.DROPOUT, (step - 1) * len(batches) + index + 1)
            sums, self._carry, new = self._backward(batch, self._carry, targets, scale, key)
            gradients = new if gradients is None else self._add(gradients, new)
            outcomes.append(sums)
        norm = self._update(gradients, scale, tf.constant(step, tf.int64), tf.constant(learning_rate, tf.float32))
        losses, tallies = _total(outcomes)
        return StepResult(self._metrics(losses, tallies, targets), int(tokens), float(norm))

    def evaluate(self, batches: Iterable[Rows]) -> dict[str, float]:
        """Evaluate without dropout, and with a carry of its own."""
        carry, results = self._share_rows(self._objective.initial_carry()), []
        for batch in batches:
            sums, carry = self._forward(batch, carry)
            results.append((*sums, self._count(batch)[1]))
        return self._metrics(*_total(results))

    def weights_are_finite(self) -> bool:
        return all(tf.reduce_all(tf.math.is_finite(weight)) for weight in self._weights.values())

    def snapshot(self) -> dict[str, tf.Tensor]:
        """Return all the state, in a form that depends on neither the number of devices nor the precision."""
        tensors = {f"model/{name}": weight.read_value() for name, weight in self._weights.items()}
        tensors |= {f"optimizer/{name}": each.read_value() for name, each in self._optimizer.variables.items()}
        with tf.device("CPU"):
            for name, shares in self._carry.items():
                tensors[f"carry/{name}"] = tf.concat(self._strategy.experimental_local_results(shares), axis=0)
        return tensors

    def restore(self, read: ReadTensor) -> None:
        restore_weights(self.model, read)
        for name, variable in self._optimizer.variables.items():
            variable.assign(read(f"optimizer/{name}"))
        self._carry = self._share_rows({name: read(f"carry/{name}") for name in self._carry})

    def _metrics(self, losses: Sums, tallies: Sums, targets: Sums) -> dict[str, float]:
        counts = {term: float(count) for term, count in targets.items()}
        means = {f"{term}_loss": float(total) / (counts[term] or 1) for term, total in losses.items()}
        scores = self._objective.scores({name: tally.numpy() for name, tally in tallies.items()}, counts)
        return {"loss": sum(means.values()), **(means if len(means) > 1 else {}), **scores}

    def _share_rows(self, rows: Rows) -> Rows:
        def share(context: tf.distribute.experimental.ValueContext) -> Rows:
            devices, own = context.num_replicas_in_sync, context.replica_id_in_sync_group
            return {name: tf.split(values, devices)[own] for name, values in rows.items()}

        with tf.device("CPU"):
            return dict(self._strategy.experimental_distribute_values_from_function(share))

    # Over all devices

    def _summed(self, values: Any) -> Any:
        return tf.nest.map_structure(lambda each: self._strategy.reduce("SUM", each, axis=None), values)

    def _all_counts(self, batch: Rows) -> Any:
        def count(batch: Rows) -> tuple[tf.Tensor, Sums]:
            tokens = tf.reduce_sum(tf.cast(self._objective.tokens(batch), tf.float32))
            return tokens, {term: tf.reduce_sum(weights) for term, weights in self._objective.targets(batch).items()}

        return self._summed(self._strategy.run(count, (batch,)))

    def _all_gradients(self, batch: Rows, carry: Rows, targets: Sums, scale: tf.Tensor, key: tf.Tensor) -> Any:
        def differentiate(*arguments: Any) -> Any:
            device = tf.distribute.get_replica_context().replica_id_in_sync_group
            return self._differentiate(*arguments, tf.random.fold_in(key, device))

        outcome, gradients = self._strategy.run(differentiate, (batch, carry, targets, scale))
        return self._summed((outcome.losses, outcome.tallies)), outcome.carry, gradients

    def _all_outcomes(self, batch: Rows, carry: Rows) -> Any:
        # Given a tf.function itself, the strategy would compile all devices' work as one.
        outcome = self._strategy.run(lambda *arguments: self._infer(*arguments), (batch, carry))
        return self._summed((outcome.losses, outcome.tallies)), outcome.carry

    def _added(self, earlier: Gradients, new: Gradients) -> Any:
        return self._strategy.run(lambda *both: _total(both), (earlier, new))

    def _apply(self, gradients: Gradients, scale: tf.Tensor, step: tf.Tensor, learning_rate: tf.Tensor) -> tf.Tensor:
        # A function's arguments belong to no device, and the sum must know where each lies.
        placed = self._strategy.run(lambda own: list(map(tf.identity, own)), (gradients,))
        with self._strategy.scope():
            return self._optimizer.apply(placed, scale, step, learning_rate)

    # On one device

    def _own_outcome(self, batch: Rows, carry: Rows) -> Outcome:
        return self._objective.assess(self.model, batch, carry, NO_DROPOUT)

    def _own_gradients(
        self, batch: Rows, carry: Rows, targets: Sums, scale: tf.Tensor, key: tf.Tensor
    ) -> tuple[Outcome, Gradients]:
        with tf.GradientTape() as tape:
            outcome = self._objective.assess(self.model, batch, carry, Dropout(self._settings.dropout, key))
            means = [tf.math.divide_no_nan(total, targets[term]) for term, total in outcome.losses.items()]
            loss = scale * tf.add_n(means)
        gradients = tape.gradient(loss, list(self._weights.values()))
        # An embedding's gradient is sparse.
        return outcome, [tf.convert_to_tensor(gradient) for gradient in gradients]


def _total(structures: Iterable[Any]) -> Any:
    return functools.reduce(functools.partial(tf.nest.map_structure, tf.add), structures)
