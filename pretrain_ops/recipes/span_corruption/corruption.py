"""Span corruption at reading. The text `a b c d e f g` may give:

input_ids  a <extra_id_0> d e f <extra_id_1> </s>
labels     <extra_id_0> b c <extra_id_1> g </s>
"""

from collections.abc import Sequence

import numpy as np

from pretrain_ops.kernels import Int64s, Int64Table, helper, kernel
from pretrain_ops.recipes.draws import uniform
from pretrain_ops.recipes.noised import NO_TARGET
from pretrain_ops.recipes.span_corruption.lengths import Lengths
from pretrain_ops.records.batches import Batch
from pretrain_ops.records.schema import Feature, Schema


class Corruption:
    def __init__(
        self, features: Schema, rates: tuple[float, float], sentinel_ids: Sequence[int], eos_id: int, pad_id: int
    ) -> None:
        """`rates` are the noise's density and the mean length of a span."""
        self.features, self._rates = features, rates
        self._sentinel_ids, self._eos_id, self._pad_id = np.array(sentinel_ids, np.int64), eos_id, pad_id

    def apply(self, batch: Batch, keys: Int64s) -> Batch:
        input_length, _, label_length = (feature.length for feature in self.features)
        sizes = np.maximum(np.count_nonzero(batch["attention_mask"], axis=1), 1)
        lengths = [Lengths.of_text(size, *self._rates) for size in sizes.tolist()]
        inputs = np.full((len(keys), input_length), self._pad_id, np.int64)
        labels = np.full((len(keys), label_length), NO_TARGET, np.int64)
        texts = np.ascontiguousarray(batch["input_ids"])
        _corrupt(texts, np.array(lengths, np.int64), keys, self._sentinel_ids, self._eos_id, inputs, labels)
        is_used = np.arange(input_length) < np.array([[each.inputs] for each in lengths])
        return {"input_ids": inputs, "attention_mask": is_used.astype(np.int64), "labels": labels}


def corrupted_features(input_length: int, label_length: int, vocab_size: int) -> Schema:
    return (
        Feature("input_ids", input_length, vocab_size),
        Feature("attention_mask", input_length, 2),
        Feature("labels", label_length, vocab_size, least=NO_TARGET),
    )


@helper
def _first_run(key: int, at: int, tokens: int, runs: int) -> int:
    """Draw the first run's length. All ways to divide the tokens into runs are equally likely, as they are in T5."""
    length = 1
    while length < tokens and uniform(key, at + length) * (tokens - length) >= runs - 1:
        length += 1
    return length


@kernel
def _corrupt(
    texts: Int64Table,
    lengths: Int64Table,
    keys: Int64s,
    sentinel_ids: Int64s,
    eos_id: int,
    inputs: Int64Table,
    labels: Int64Table,
) -> None:
    for index in range(len(texts)):
        text, own_inputs, own_labels, key = texts[index], inputs[index], labels[index], keys[index]
        size, noise, spans = lengths[index, 0], lengths[index, 1], lengths[index, 2]
        kept, at, input_at, label_at = size - noise, 0, 0, 0
        for span in range(spans):
            for _ in range(_first_run(key, at, kept, spans - span)):
                own_inputs[input_at] = text[at]
                at, input_at, kept = at + 1, input_at + 1, kept - 1
            own_inputs[input_at] = own_labels[label_at] = sentinel_ids[span]
            input_at, label_at = input_at + 1, label_at + 1
            for _ in range(_first_run(key, at, noise, spans - span)):
                own_labels[label_at] = text[at]
                at, label_at, noise = at + 1, label_at + 1, noise - 1
        if not spans:
            own_inputs[0], input_at = text[0], 1
        own_inputs[input_at] = own_labels[label_at] = eos_id
