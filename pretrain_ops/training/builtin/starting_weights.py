"""The weights of a run's first step, if they are not random."""

import logging

from pretrain_ops.errors import InputError
from pretrain_ops.training.builtin.checkpoints import TensorCheckpoints
from pretrain_ops.training.builtin.learner import restore_weights
from pretrain_ops.training.builtin.model import Model
from pretrain_ops.training.builtin.run_plan import BuiltinPlan
from pretrain_ops.training.published import PublishedModel

logger = logging.getLogger(__name__)


def load(model: Model, plan: BuiltinPlan) -> None:
    if earlier_dir := plan.data.start_from:
        logger.info("Starting from the weights in %s", earlier_dir)
        earlier = TensorCheckpoints(earlier_dir)
        last = earlier.newest()
        assert last, "The plan has checked it."
        restore_weights(model, earlier.reader(last.step))
    elif plan.published:
        logger.info("Starting from the weights of %s", plan.published.place)
        load_published(model, plan.published)


def load_published(model: Model, published: PublishedModel) -> None:
    """Load published weights. Only a head may be missing, as it is in a model fine-tuned for another task."""
    found, wanted = model.adopt(published.weights()), model.named_weights()
    missing = [name for name in wanted if name not in found]
    if lacking := [name for name in missing if name.startswith(model.body) and ".pooler." not in name]:
        raise InputError(
            f"training.model: {published.place} lacks {len(lacking)} of the weights that its config.json calls for, "
            f"such as {lacking[0]}. Name another model."
        )
    for name, weight in wanted.items():
        if name not in found:
            continue
        if found[name].shape != weight.published_shape:
            raise InputError(
                f"training.model: {name} of {published.place} has the shape {found[name].shape}, but its config.json "
                f"calls for {weight.published_shape}. Correct the config."
            )
        weight.assign_published(found[name])
    if missing:
        logger.warning("%s lacks these weights, which start at random: %s", published.place, ", ".join(missing))
