"""The student: convolutions over word and character embeddings, pooled over the text."""

import tensorflow as tf

from pretrain_ops.training.builtin.dropout import NO_DROPOUT, Dropout
from pretrain_ops.training.builtin.labelled.classifier import ClassifierOutput, compared
from pretrain_ops.training.builtin.labelled.config import StudentConfig
from pretrain_ops.training.builtin.model import Model
from pretrain_ops.training.builtin.objective import Rows

WINDOW = 3
CHARACTER_WIDTH = 16


def reversed_gradient(values: tf.Tensor) -> tf.Tensor:
    """Return the same values with their gradient negated, so that the encoder learns to fool the critic after it."""
    return 2 * tf.stop_gradient(values) - values


class Student(Model):
    body = "student."

    def __init__(self, config: StudentConfig, seed: int) -> None:
        super().__init__(config.model_type, seed)
        self.config, width = config, config.width

        def dense(name: str, inputs: int, outputs: int) -> tf.Module:
            return self.new_dense(name, inputs, outputs, stddev=inputs**-0.5)

        self._words = self.new_embedding("words", config.vocab_size, width)
        if config.char_len:
            self._characters = self.new_embedding("characters", config.vocab_size, CHARACTER_WIDTH)
            self._spell = dense("spelling", config.char_len * CHARACTER_WIDTH, width)
        self._convolutions = [dense(f"convolution.{index}", WINDOW * width, width) for index in range(config.layers)]
        self._pool = dense("pooler", (8 if config.has_text_b else 2) * width, width)
        self._classify = dense("classifier", width, len(config.labels))
        if config.feature_size:
            self._imitate = dense("imitation", width, config.feature_size)
            self._source = [dense("source.inner", config.feature_size, width), dense("source.output", width, 2)]
        if len(config.domains) > 1:
            self._domain = dense("domain", width, len(config.domains))
        self.built = True

    def call(self, batch: Rows, *, dropout: Dropout = NO_DROPOUT) -> ClassifierOutput:
        pooled = self._read(batch, "_a", dropout)
        if self.config.has_text_b:
            pooled = compared(pooled, self._read(batch, "_b", dropout))
        vector = tf.tanh(self._pool(dropout(pooled)))
        return ClassifierOutput(tf.cast(self._classify(dropout(vector)), tf.float32), tf.cast(vector, tf.float32))

    def domain_logits(self, vector: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._domain(reversed_gradient(vector)), tf.float32)

    def source_logits(self, vector: tf.Tensor, teachers: tf.Tensor) -> tf.Tensor:
        """Classify the student's and the teacher's vectors by their origin. Return logits [row, vector, 2]."""
        own = reversed_gradient(tf.cast(tf.tanh(self._imitate(vector)), tf.float32))
        inner, output = self._source
        return tf.cast(output(tf.nn.relu(inner(tf.stack([own, teachers], axis=1)))), tf.float32)

    def _read(self, batch: Rows, side: str, dropout: Dropout) -> tf.Tensor:
        ids = batch[f"input_ids{side}"]
        length, states = ids.shape[1], self._words(ids)
        if self.config.char_len:
            characters = self._characters(batch[f"input_char_ids{side}"])
            states += self._spell(tf.reshape(characters, [-1, length, self.config.char_len * CHARACTER_WIDTH]))
        is_token = tf.cast(ids != 0, states.dtype)[..., None]
        states = dropout(states) * is_token
        for convolve in self._convolutions:
            padded = tf.pad(states, [[0, 0], [WINDOW // 2] * 2, [0, 0]])
            windows = tf.concat([padded[:, shift : shift + length] for shift in range(WINDOW)], axis=-1)
            states = (states + tf.nn.relu(convolve(windows))) * is_token
        mean = tf.reduce_sum(states, axis=1) / tf.maximum(tf.reduce_sum(is_token, axis=1), 1)
        return tf.concat([mean, tf.reduce_max(tf.nn.relu(states), axis=1)], axis=-1)
