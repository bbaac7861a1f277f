"""Masking at reading. Of the chosen words, 80% become the mask token, 10% random tokens, and 10% stay as they are."""

import numpy as np

from pretrain_ops.kernels import Int64s, Int64Table, kernel
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.draws import uniform
from pretrain_ops.recipes.noised import NO_TARGET
from pretrain_ops.records.batches import Batch
from pretrain_ops.records.schema import Feature, Schema

_SPECIAL, _CONTINUES, _STARTS = range(3)
_MASKED, _MASKED_OR_RANDOM = 0.8, 0.9


class Masking:
    """Without the feature `word_starts`, each token is a word."""

    def __init__(self, seq_len: int, mask_prob: float, vocab_size: int, special_ids: SpecialIds) -> None:
        self.features: Schema = (
            Feature("input_ids", seq_len, vocab_size),
            Feature("attention_mask", seq_len, 2),
            Feature("labels", seq_len, vocab_size, least=NO_TARGET),
        )
        self._mask_prob, self._mask_id = mask_prob, special_ids["mask"]
        self._roles = np.full(vocab_size, _STARTS, np.int64)
        self._roles[list(special_ids.values())] = _SPECIAL
        self._ordinary_ids = np.flatnonzero(self._roles)

    def apply(self, batch: Batch, keys: Int64s) -> Batch:
        ids = np.array(batch["input_ids"], order="C")
        roles, labels = self._roles[ids], np.full_like(ids, NO_TARGET)
        if "word_starts" in batch:
            roles[:, 1:] -= (
                (batch["word_starts"][:, 1:] == 0) & (roles[:, 1:] != _SPECIAL) & (roles[:, :-1] != _SPECIAL)
            )
        _mask(ids, labels, roles, keys, self._mask_prob, self._mask_id, self._ordinary_ids)
        return {"input_ids": ids, "attention_mask": batch["attention_mask"], "labels": labels}


@kernel
def _mask(
    ids: Int64Table,
    labels: Int64Table,
    roles: Int64Table,
    keys: Int64s,
    prob: float,
    mask_id: int,
    ordinary_ids: Int64s,
) -> None:
    for index in range(len(ids)):
        row, own_labels, own_roles, key = ids[index], labels[index], roles[index], keys[index]
        words = 0
        for role in own_roles:
            words += role == _STARTS
        # Rounding at random keeps the rate exact on average. A row with no target would have no loss.
        wanted = max(1, int(prob * words + uniform(key, 0)))
        is_chosen, fate = False, 0.0
        for at in range(len(row)):
            if own_roles[at] == _STARTS:
                is_chosen = uniform(key, 3 * at + 1) * words < wanted
                words -= 1
                if is_chosen:
                    wanted, fate = wanted - 1, uniform(key, 3 * at + 2)
            if is_chosen and own_roles[at] != _SPECIAL:
                own_labels[at] = row[at]
                if fate < _MASKED:
                    row[at] = mask_id
                elif fate < _MASKED_OR_RANDOM:
                    row[at] = ordinary_ids[int(uniform(key, 3 * at + 3) * len(ordinary_ids))]
