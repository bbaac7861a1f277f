"""In float16, small gradients round to zero unless the loss is multiplied first."""

FIRST = 2.0**15
STEPS_BETWEEN_DOUBLINGS = 2000


class LossScale:
    """The scale is halved when a gradient overflows, and doubled now and then. It is 1 in all but float16."""

    def __init__(self, precision: str, saved: float | None) -> None:
        self._is_needed = precision == "float16"
        self.value = (saved or FIRST) if self._is_needed else 1.0

    @property
    def saved(self) -> float | None:
        return self.value if self._is_needed else None

    def grow(self, step: int) -> None:
        if self._is_needed and step % STEPS_BETWEEN_DOUBLINGS == 0:
            self.value *= 2

    def shrink(self) -> bool:
        """Halve the scale. Return False if it is 1 already, so that the overflow is the model's own."""
        if self.value <= 1:
            return False
        self.value /= 2
        return True
