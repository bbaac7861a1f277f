"""Letting a step finish and be saved when SIGTERM arrives."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from pretrain_ops.errors import RunError


@contextlib.contextmanager
def catching_sigterm() -> Iterator[threading.Event]:
    terminated = threading.Event()
    # Python lets only the main thread handle signals.
    if threading.current_thread() is not threading.main_thread():
        yield terminated
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    try:
        yield terminated
    finally:
        signal.signal(signal.SIGTERM, previous)


def stopped_at(step: int, steps: int) -> RunError:
    return RunError(f"SIGTERM stopped training at step {step} of {steps}. A retry resumes from there.")
