"""The noise that some recipes leave to the readers, such as masks."""

import numpy as np

from pretrain_ops.loading.order import Order
from pretrain_ops.loading.permutation import keys_of
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.protocols import DrawsNoise, Noise
from pretrain_ops.records.batches import Batch
from pretrain_ops.records.schema import Indices
from pretrain_ops.store.manifest import Manifest

_NOISE = 0x6E6F697365
"""This keeps the keys apart from those of the order, which has the same seed."""


def noise_of(manifest: Manifest) -> Noise | None:
    if manifest.noise and isinstance(recipe := recipe_of(manifest), DrawsNoise):
        return recipe.noise(manifest.tokenizer.vocab_size, manifest.tokenizer.special_ids)
    return None


def with_noise(noise: Noise, batch: Batch, seed: int, order: Order, positions: Indices) -> Batch:
    """Draw each row's noise from the seed, its epoch and its record's number.

    A weighted mix may repeat a record within an epoch. Its place in the mix then stands for its number, so that each
    repeat has noise of its own.
    """
    epochs, places = np.divmod(positions, order.split.records)
    numbers = places if order.split.sources else order.records_at(positions)
    return noise.apply(batch, keys_of(_NOISE, seed, epochs, numbers).view(np.int64))
