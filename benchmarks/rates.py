"""How quickly a loader gives batches."""

import time
from collections.abc import Iterable

BATCH_SIZE = 32
SECONDS = 2.0


def records_a_cpu_second(batches: Iterable[object]) -> float:
    """Count over all threads, from the second batch on, since the first also builds the pipeline."""
    stream = iter(batches)
    next(stream)
    started, taken = time.process_time(), 0
    while (seconds := time.process_time() - started) < SECONDS:
        next(stream)
        taken += 1
    return taken * BATCH_SIZE / seconds
