"""What the models share. Their weights go by the names that `transformers` gives them."""

import functools
import random
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from pretrain_ops.training.builtin.config import Activation
from pretrain_ops.training.builtin.dropout import Dropout

INITIAL_STDDEV = 0.02
MASKED_SCORE = -1e30

_approximate_gelu = functools.partial(tf.nn.gelu, approximate=True)
ACTIVATIONS: Mapping[Activation, Callable[[tf.Tensor], tf.Tensor]] = {
    "gelu": tf.nn.gelu,
    "gelu_new": _approximate_gelu,
    "gelu_pytorch_tanh": _approximate_gelu,
    "relu": tf.nn.relu,
}


class NamedWeight(NamedTuple):
    """A weight, and how its published form differs."""

    variable: keras.Variable
    transposed: bool = False
    leading_axes: int = 0

    @property
    def published_shape(self) -> tuple[int, ...]:
        shape = tuple(self.variable.shape)
        return (1,) * self.leading_axes + (shape[::-1] if self.transposed else shape)

    def to_published(self) -> NDArray[np.float32]:
        values = self.variable.numpy()
        return np.ascontiguousarray(values.T if self.transposed else values).reshape(self.published_shape)

    def assign_published(self, values: NDArray[Any]) -> None:
        values = values.T if self.transposed else values
        self.variable.assign(values.astype(np.float32).reshape(self.variable.shape))


class Model(keras.Model):
    """Its constructor takes a config and a seed, and makes all the weights."""

    body: ClassVar[str]
    """The prefix of the names of all weights outside the heads."""
    transposes_kernels: ClassVar[bool] = True

    def __init__(self, name: str, seed: int) -> None:
        super().__init__(name=name)
        self._seeds = random.Random(seed)
        self._named_layers: list[keras.Layer] = []

    def new_initializer(self, stddev: float = INITIAL_STDDEV) -> keras.Initializer:
        return keras.initializers.RandomNormal(0, stddev, self._seeds.getrandbits(30))

    def new_dense(self, name: str, inputs: int, outputs: int, stddev: float = INITIAL_STDDEV) -> keras.Layer:
        return self._add(
            keras.layers.Dense(outputs, kernel_initializer=self.new_initializer(stddev), name=name), inputs
        )

    def new_norm(self, name: str, width: int, epsilon: float) -> keras.Layer:
        return self._add(keras.layers.LayerNormalization(epsilon=epsilon, name=name), width)

    def new_embedding(self, name: str, count: int, width: int) -> keras.Layer:
        return self._add(keras.layers.Embedding(count, width, self.new_initializer(), name=name), 1)

    def named_weights(self) -> dict[str, NamedWeight]:
        return {
            f"{layer.name}.{'bias' if weight.name in ('bias', 'beta') else 'weight'}": NamedWeight(
                weight, transposed=weight.name == "kernel" and self.transposes_kernels
            )
            for layer in self._named_layers
            for weight in layer.weights
        }

    def adopt(self, published: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        """Give published weights this model's names. A model that was saved without its heads has no prefix."""
        has_prefix = any(name.startswith(self.body) for name in published)
        return {name if has_prefix else self.body + name: values for name, values in published.items()}

    def _add(self, layer: keras.Layer, inputs: int) -> keras.Layer:
        layer.build((None, None, inputs))
        self._named_layers.append(layer)
        return layer


def attention_mask(visible: tf.Tensor) -> tf.Tensor:
    """Return what is added to the scores [row, head, query, key], from flags [row, query or 1, key]."""
    return tf.where(visible[:, None], 0.0, MASKED_SCORE)


def attention_weights(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The softmax is in float32 whatever the precision."""
    return tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32) + mask), scores.dtype)


def attend(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, heads: int, mask: tf.Tensor, dropout: Dropout
) -> tf.Tensor:
    """Apply multi-head attention on tensors [row, position, width]."""
    _, length, width = queries.shape
    queries, keys, values = (
        tf.transpose(tf.reshape(each, [-1, length, heads, width // heads]), [0, 2, 1, 3])
        for each in (queries * (width // heads) ** -0.5, keys, values)
    )
    shares = attention_weights(tf.matmul(queries, keys, transpose_b=True), mask)
    return tf.reshape(tf.transpose(tf.matmul(dropout(shares), values), [0, 2, 1, 3]), [-1, length, width])


def token_logits(states: tf.Tensor, embeddings: keras.Variable) -> tf.Tensor:
    return tf.cast(tf.einsum("biw,vw->biv", states, tf.cast(embeddings.value, states.dtype)), tf.float32)
