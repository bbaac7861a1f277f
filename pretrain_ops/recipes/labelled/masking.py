"""The masked-LM features of joint records."""

import numpy as np

from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.labelled.layouts import Columns
from pretrain_ops.recipes.labelled.settings import LabelledSettings


def masked(
    columns: Columns,
    settings: LabelledSettings,
    special_ids: SpecialIds,
    vocab_size: int,
    random: np.random.RandomState,
) -> Columns:
    """Mask as BERT does: of the chosen tokens 80% become [MASK], 10% a random token, and 10% stay."""
    ids, most = columns["input_ids"].copy(), settings.predictions
    is_text = (columns["input_mask"] == 1) & (ids != special_ids["[CLS]"]) & (ids != special_ids["[SEP]"])
    wanted = np.clip(np.rint(columns["input_mask"].sum(1) * settings.masked_lm_prob), 1, most)
    # One draw for the batch, so that a row's numbers do not depend on where batches end.
    order, fate, other = random.random_sample((*ids.shape, 3)).transpose(2, 0, 1)
    ranks = np.where(is_text, order, 2).argsort(axis=1, kind="stable").argsort(axis=1)
    chosen = is_text & (ranks < wanted[:, None])

    rows, places = np.nonzero(chosen)
    slots = rows, chosen.cumsum(axis=1)[chosen] - 1
    positions, targets, weights = np.zeros((3, len(ids), most), np.int32)
    positions[slots], targets[slots], weights[slots] = places, ids[chosen], 1
    ids[chosen] = np.select([fate < 0.8, fate < 0.9], [special_ids["[MASK]"], ids], other * vocab_size)[chosen]
    return {"input_ids": ids, "masked_lm_positions": positions, "masked_lm_ids": targets, "masked_lm_weights": weights}
