"""The learning rate of each step."""

from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining

DEFAULT_PEAKS = {"tiny": 2e-3, "small": 5e-4, "base": 1e-4, "large": 5e-5}
PEAK_FOR_PUBLISHED_WEIGHTS = 2e-5


def check_warmup(settings: BuiltinTraining, steps: int) -> None:
    if settings.warmup_steps is not None and settings.warmup_steps > steps:
        raise InputError(
            f"training.warmup_steps is {settings.warmup_steps}, but may be at most the number of steps ({steps}). "
            "Lower it, or leave it out to warm up for a tenth of the steps."
        )


def learning_rate_at(step: int, steps: int, settings: BuiltinTraining) -> float:
    """The rate rises in a line to its peak, then falls to reach 0 just after the last step. Steps count from 1."""
    peak = settings.learning_rate or DEFAULT_PEAKS.get(settings.model, PEAK_FOR_PUBLISHED_WEIGHTS)
    warmup = steps // 10 if settings.warmup_steps is None else settings.warmup_steps
    if step <= warmup:
        return peak * step / warmup
    return peak * (steps - step + 1) / (steps - warmup)
