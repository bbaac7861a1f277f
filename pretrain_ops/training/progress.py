"""Progress lines. They come from a thread, so that they keep coming while a step compiles or takes minutes."""

import contextlib
import datetime
import logging
import threading
import time
from collections.abc import Iterator
from typing import Self

from pretrain_ops.progress import Status, status_watcher

logger = logging.getLogger(__name__)

INTERVAL_SECONDS = 10.0


class TrainingProgress:
    def __init__(self, steps_done: int, steps: int) -> None:
        self._first_step = steps_done + 1
        self._steps = steps
        self._line = f"step {self._first_step}/{steps}: compiling and running"
        self._last_step_at = self._first_step_at = time.monotonic()
        self._tokens = 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="training progress", daemon=True)

    def __enter__(self) -> Self:
        if watcher := status_watcher.get():  # This and the first evaluation may take minutes.
            watcher(Status.uncounted("Compiling the model, and taking the first step"))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()

    def update(self, step: int, loss: float, tokens: int) -> float:
        """Return this step's tokens per second. The line shows the mean, without the first step, which compiles."""
        now = time.monotonic()
        seconds, self._last_step_at = max(now - self._last_step_at, 1e-9), now
        if step == self._first_step:
            self._first_step_at = now
            steps_timed, timed, rate, caveat = 1, seconds, tokens / seconds, " at most (this step included compiling)"
        else:
            self._tokens += tokens
            steps_timed, timed = step - self._first_step, max(now - self._first_step_at, 1e-9)
            rate, caveat = self._tokens / timed, ""
        left = datetime.timedelta(seconds=round((self._steps - step) * timed / steps_timed))
        self._line = f"step {step}/{self._steps}: loss {loss:.3f}, {rate:,.0f} tokens/s, {left} left{caveat}"
        if watcher := status_watcher.get():
            seconds_left, speed = round(left.total_seconds()), f"{rate:,.0f} tokens/s"
            watcher(Status("Training", step, self._steps, "steps", step / self._steps, speed, seconds_left, 0))
        if step in (self._first_step, self._steps):
            logger.info("%s", self._line)
        return tokens / seconds

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave this time out of the next step's."""
        yield
        self._last_step_at = time.monotonic()

    def _repeat(self) -> None:
        while not self._closed.wait(INTERVAL_SECONDS):
            logger.info("%s", self._line)
