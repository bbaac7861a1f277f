"""XLNet (Yang et al., 2019) with its language-model head."""

import keras
import tensorflow as tf

from pretrain_ops.training.builtin.dropout import NO_DROPOUT, Dropout
from pretrain_ops.training.builtin.model import ACTIVATIONS, Model, NamedWeight, token_logits
from pretrain_ops.training.builtin.objective import Rows
from pretrain_ops.training.builtin.xlnet.attention import (
    Keys,
    NewInitializer,
    QueryLayout,
    RelativeAttention,
    distance_encodings,
)
from pretrain_ops.training.builtin.xlnet.config import XLNetConfig


class Block(keras.Layer):
    """One layer. Both streams pass through it, with the same weights."""

    def __init__(self, config: XLNetConfig, new_initializer: NewInitializer, name: str) -> None:
        super().__init__(name=name)
        self.attention = RelativeAttention(config, new_initializer, name="attention")
        self.expand = keras.layers.Dense(
            config.inner_width, ACTIVATIONS[config.activation], kernel_initializer=new_initializer(), name="expand"
        )
        self.contract = keras.layers.Dense(config.width, kernel_initializer=new_initializer(), name="contract")
        self.norm = keras.layers.LayerNormalization(epsilon=config.epsilon, name="norm")

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.attention.build(input_shape)
        self.expand.build(input_shape)
        self.contract.build(self.expand.compute_output_shape(input_shape))
        self.norm.build(input_shape)

    def call(self, stream: tf.Tensor, *, keys: Keys, layout: QueryLayout, dropout: Dropout) -> tf.Tensor:
        stream = self.attention(stream, keys=keys, layout=layout, dropout=dropout)
        return self.norm(stream + dropout(self.contract(dropout(self.expand(stream)))))

    def named_weights(self) -> dict[str, NamedWeight]:
        attention = self.attention
        plain = {
            "rel_attn.q": attention.query_kernel,
            "rel_attn.k": attention.key_kernel,
            "rel_attn.v": attention.value_kernel,
            "rel_attn.r": attention.distance_kernel,
            "rel_attn.o": attention.output_kernel,
            "rel_attn.r_w_bias": attention.content_bias,
            "rel_attn.r_r_bias": attention.distance_bias,
            "rel_attn.r_s_bias": attention.segment_bias,
            "rel_attn.seg_embed": attention.segment_keys,
            "rel_attn.layer_norm.weight": attention.norm.gamma,
            "rel_attn.layer_norm.bias": attention.norm.beta,
            "ff.layer_1.bias": self.expand.bias,
            "ff.layer_2.bias": self.contract.bias,
            "ff.layer_norm.weight": self.norm.gamma,
            "ff.layer_norm.bias": self.norm.beta,
        }
        return {
            **{name: NamedWeight(weight) for name, weight in plain.items()},
            "ff.layer_1.weight": NamedWeight(self.expand.kernel, transposed=True),
            "ff.layer_2.weight": NamedWeight(self.contract.kernel, transposed=True),
        }


class XLNet(Model):
    """The content stream knows each position's token. The query stream, at the targets only, knows just the place."""

    body = "transformer."

    def __init__(self, config: XLNetConfig, seed: int) -> None:
        super().__init__("xlnet", seed)
        self.config = config
        self.blocks = [Block(config, self.new_initializer, name=f"block_{index}") for index in range(config.layers)]
        self.build(None)

    def build(self, input_shape: object) -> None:
        vocab_size, width = self.config.vocab_size, self.config.width
        self.embedding = self.add_weight(
            shape=(vocab_size, width), initializer=self.new_initializer(), name="embedding"
        )
        self.first_query = self.add_weight(shape=(width,), initializer=self.new_initializer(), name="first_query")
        self.output_bias = self.add_weight(shape=(vocab_size,), initializer="zeros", name="output_bias", autocast=False)
        for block in self.blocks:
            block.build((None, None, width))

    def named_weights(self) -> dict[str, NamedWeight]:
        weights = {
            "transformer.word_embedding.weight": NamedWeight(self.embedding),
            "transformer.mask_emb": NamedWeight(self.first_query, leading_axes=2),
            "lm_loss.bias": NamedWeight(self.output_bias),
        }
        for index, block in enumerate(self.blocks):
            weights |= {f"transformer.layer.{index}.{name}": each for name, each in block.named_weights().items()}
        return weights

    def call(
        self, batch: Rows, memory: list[tf.Tensor], *, dropout: Dropout = NO_DROPOUT
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Return the logits [row, target, vocabulary], and each layer's next memory [row, mem_len, width].

        `batch` has `tokens`, `segments`, `visible`, `target_positions`, and a `backward` flag for each row.
        """
        config = self.config
        tokens, segments, visible, positions = (
            batch[name] for name in ("tokens", "segments", "visible", "target_positions")
        )
        seq_len = tokens.shape[1]
        content_layout = QueryLayout.of(visible | tf.eye(seq_len, dtype=tf.bool), segments, config.mem_len)
        query_layout = QueryLayout.of(visible, segments, config.mem_len, positions)
        encodings = dropout(tf.cast(distance_encodings(seq_len, config.mem_len, config.width), self.compute_dtype))

        content = dropout(tf.gather(self.embedding.value, tokens))
        query = dropout(tf.broadcast_to(self.first_query.value, [*tf.unstack(tf.shape(positions)), config.width]))
        new_memory = []
        for block, remembered in zip(self.blocks, memory, strict=True):
            context = tf.concat([remembered, content], axis=1)
            kept = context[:, config.reuse_len : config.reuse_len + config.mem_len]
            new_memory.append(tf.stop_gradient(tf.cast(kept, tf.float32)))
            keys = block.attention.keys(context, encodings, batch["backward"])
            query = block(query, keys=keys, layout=query_layout, dropout=dropout)
            # Nothing reads the last layer's content.
            if block is not self.blocks[-1]:
                content = block(content, keys=keys, layout=content_layout, dropout=dropout)
        logits = token_logits(dropout(query), self.embedding) + self.output_bias.value
        return logits, new_memory
