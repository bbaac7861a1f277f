"""GPT-2 (Radford et al., 2019), with attention and positions that stay inside each document of a row."""

import tensorflow as tf

from pretrain_ops.training.builtin.dropout import NO_DROPOUT, Dropout
from pretrain_ops.training.builtin.gpt2.config import GPT2Config
from pretrain_ops.training.builtin.model import ACTIVATIONS, INITIAL_STDDEV, Model, attend, attention_mask, token_logits
from pretrain_ops.training.builtin.objective import Rows


class Block:
    def __init__(self, model: Model, config: GPT2Config, name: str) -> None:
        width, inner_width = config.width, config.inner_width or 4 * config.width
        # So that the sum of all the blocks' outputs starts no larger in a deeper model.
        output_stddev = INITIAL_STDDEV / (2 * config.layers) ** 0.5
        self._config = config
        self._attention_norm = model.new_norm(f"{name}.ln_1", width, config.epsilon)
        self._project = model.new_dense(f"{name}.attn.c_attn", width, 3 * width)
        self._attention_output = model.new_dense(f"{name}.attn.c_proj", width, width, output_stddev)
        self._norm = model.new_norm(f"{name}.ln_2", width, config.epsilon)
        self._expand = model.new_dense(f"{name}.mlp.c_fc", width, inner_width)
        self._contract = model.new_dense(f"{name}.mlp.c_proj", inner_width, width, output_stddev)

    def __call__(self, states: tf.Tensor, mask: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        queries, keys, values = tf.split(self._project(self._attention_norm(states)), 3, axis=-1)
        states += dropout(self._attention_output(attend(queries, keys, values, self._config.heads, mask, dropout)))
        inner = ACTIVATIONS[self._config.activation](self._expand(self._norm(states)))
        return states + dropout(self._contract(inner))


class GPT2(Model):
    body = "transformer."
    transposes_kernels = False

    def __init__(self, config: GPT2Config, seed: int) -> None:
        super().__init__("gpt2", seed)
        self._tokens = self.new_embedding("transformer.wte", config.vocab_size, config.width)
        self._positions = self.new_embedding("transformer.wpe", config.positions, config.width)
        self._blocks = [Block(self, config, f"transformer.h.{index}") for index in range(config.layers)]
        self._norm = self.new_norm("transformer.ln_f", config.width, config.epsilon)
        self.built = True

    def call(self, batch: Rows, *, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Return the logits [row, position, vocabulary] of each position's next token."""
        documents = batch["segment_ids"]
        places = tf.range(documents.shape[1])
        mask = attention_mask((documents[:, :, None] == documents[:, None]) & (places[:, None] >= places))
        states = dropout(self._tokens(batch["input_ids"]) + self._positions(batch["positions"]))
        for block in self._blocks:
            states = block(states, mask, dropout)
        return token_logits(self._norm(states), self._tokens.embeddings)
