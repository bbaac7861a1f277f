"""BERT (Devlin et al., 2019) and TAPAS (Herzig et al., 2020), with their pretraining heads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from pretrain_ops.recipes.tapas.model_limits import TOKEN_TYPES
from pretrain_ops.training.builtin.bert.config import BertConfig, EncoderConfig, TapasConfig
from pretrain_ops.training.builtin.dropout import NO_DROPOUT, Dropout
from pretrain_ops.training.builtin.model import ACTIVATIONS, Model, NamedWeight, attend, attention_mask, token_logits
from pretrain_ops.training.builtin.objective import Rows


class Block:
    def __init__(self, model: Model, config: EncoderConfig, name: str) -> None:
        width, inner_width = config.width, config.inner_width
        self._config = config
        self._projections = [
            model.new_dense(f"{name}.attention.self.{role}", width, width) for role in ("query", "key", "value")
        ]
        self._attention_output = model.new_dense(f"{name}.attention.output.dense", width, width)
        self._attention_norm = model.new_norm(f"{name}.attention.output.LayerNorm", width, config.epsilon)
        self._expand = model.new_dense(f"{name}.intermediate.dense", width, inner_width)
        self._contract = model.new_dense(f"{name}.output.dense", inner_width, width)
        self._norm = model.new_norm(f"{name}.output.LayerNorm", width, config.epsilon)

    def __call__(self, states: tf.Tensor, mask: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        queries, keys, values = (project(states) for project in self._projections)
        attended = attend(queries, keys, values, self._config.heads, mask, dropout)
        states = self._attention_norm(states + dropout(self._attention_output(attended)))
        inner = ACTIVATIONS[self._config.activation](self._expand(states))
        return self._norm(states + dropout(self._contract(inner)))


class MaskedEncoder(Model):
    """The encoder and the masked-token head. `token_types` maps each feature to its embedding's name and size."""

    def __init__(
        self, config: EncoderConfig, seed: int, token_types: Mapping[str, tuple[str, int]], has_head: bool = True
    ) -> None:
        super().__init__(config.model_type, seed)
        self.config = config
        width, embeddings = config.width, f"{self.body}embeddings"
        self._tokens = self.new_embedding(f"{embeddings}.word_embeddings", config.vocab_size, width)
        self._positions = self.new_embedding(f"{embeddings}.position_embeddings", config.positions, width)
        self._types = {
            feature: self.new_embedding(f"{embeddings}.{name}", size, width)
            for feature, (name, size) in token_types.items()
        }
        self._norm = self.new_norm(f"{embeddings}.LayerNorm", width, config.epsilon)
        self._blocks = [Block(self, config, f"{self.body}encoder.layer.{index}") for index in range(config.layers)]
        self._has_head = has_head
        if not has_head:
            return
        self._transform = self.new_dense("cls.predictions.transform.dense", width, width)
        self._transform_norm = self.new_norm("cls.predictions.transform.LayerNorm", width, config.epsilon)
        self._output_bias = self.add_weight(
            shape=(config.vocab_size,), initializer="zeros", name="output_bias", autocast=False
        )

    def named_weights(self) -> dict[str, NamedWeight]:
        bias = {"cls.predictions.bias": NamedWeight(self._output_bias)} if self._has_head else {}
        return {**super().named_weights(), **bias}

    def encode(self, batch: Rows, positions: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        states = self._tokens(batch["input_ids"]) + self._positions(positions)
        for feature, embed in self._types.items():
            states += embed(batch[feature])
        states = dropout(self._norm(states))
        mask = attention_mask(batch["input_mask"][:, None] != 0)
        for block in self._blocks:
            states = block(states, mask, dropout)
        return states

    def masked_logits(self, states: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        masked = tf.gather(states, positions, batch_dims=1)
        masked = self._transform_norm(ACTIVATIONS[self.config.activation](self._transform(masked)))
        return token_logits(masked, self._tokens.embeddings) + self._output_bias.value


class Bert(MaskedEncoder):
    body = "bert."

    def __init__(self, config: BertConfig, seed: int) -> None:
        super().__init__(config, seed, {"segment_ids": ("token_type_embeddings", config.type_vocab_size)})
        self._pool = self.new_dense("bert.pooler.dense", config.width, config.width)
        self._next_sentence = self.new_dense("cls.seq_relationship", config.width, 2)
        self.built = True

    def call(self, batch: Rows, *, dropout: Dropout = NO_DROPOUT) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the logits of the masked tokens [row, target, vocabulary], and of the next sentence [row, 1, 2]."""
        states = self.encode(batch, tf.range(batch["input_ids"].shape[1])[None], dropout)
        next_sentence = self._next_sentence(tf.tanh(self._pool(states[:, :1])))
        return self.masked_logits(states, batch["masked_lm_positions"]), tf.cast(next_sentence, tf.float32)


class Tapas(MaskedEncoder):
    body = "tapas."

    def __init__(self, config: TapasConfig, seed: int) -> None:
        sizes = dict(zip(TOKEN_TYPES, config.type_vocab_sizes, strict=True))
        types = {name: (f"token_type_embeddings_{index}", size) for index, (name, size) in enumerate(sizes.items())}
        super().__init__(config, seed, types)
        self._sizes = sizes
        self._restarts_positions = config.reset_position_index_per_cell
        self.built = True

    def call(self, batch: Rows, *, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Return the logits of the masked tokens [row, target, vocabulary]."""
        # A rank counts the rows that were cropped away too, so it has no bound. The highest ones share an embedding.
        ranks = {name: tf.minimum(batch[name], self._sizes[name] - 1) for name in ("column_ranks", "inv_column_ranks")}
        positions = tf.range(batch["input_ids"].shape[1])[None]
        if self._restarts_positions:
            cells = batch["column_ids"] * self._sizes["row_ids"] + batch["row_ids"]
            in_same_cell = cells[:, :, None] == cells[:, None]
            positions -= tf.reduce_min(tf.where(in_same_cell, positions[:, None], cells.shape[1]), axis=-1)
        return self.masked_logits(self.encode({**batch, **ranks}, positions, dropout), batch["masked_lm_positions"])

    def adopt(self, published: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        """Take BERT's weights too. The types that it lacks start at zero, so the model begins as that BERT."""
        weights = dict(super().adopt({name.replace("bert.", self.body, 1): each for name, each in published.items()}))
        types = f"{self.body}embeddings.token_type_embeddings"
        if (segments := weights.get(f"{types}.weight")) is not None:
            for index, size in enumerate(self._sizes.values()):
                weights[f"{types}_{index}.weight"] = np.zeros((size, self.config.width), np.float32)
            weights[f"{types}_0.weight"][:2] = segments[:2]
        return weights
