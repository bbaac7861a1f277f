"""Each step's figures: a line of `metrics.jsonl`, and events for TensorBoard."""

import io
import json
import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pretrain_ops.storage import files, store_for
from pretrain_ops.training.job import METRICS_NAME, VALIDATION_NAME

logger = logging.getLogger(__name__)

LOCAL_FLUSH_SECONDS = 1
REMOTE_FLUSH_SECONDS = 60
REPLACED_BYTES_PER_SECOND = 50_000
"""A bucket may bill each replaced version of a file for a week, so a longer file is appended to less often."""
_TAIL_BYTES = 1 << 16


class Metrics:
    """Writes a training's metrics. A thread appends them, so that no step waits for a bucket."""

    def __init__(self, model_dir: str, steps_done: int) -> None:
        self._store = store_for(model_dir)
        self._lines, self._evaluations = f"{model_dir}/{METRICS_NAME}", f"{model_dir}/{VALIDATION_NAME}"
        self._events = f"{model_dir}/tensorboard/events.out.tfevents.{time.time_ns()}"
        first_step = steps_done + 1 if steps_done else 0
        for location in (self._lines, self._evaluations):
            _drop_lines_from(location, first_step)
        self._waiting: dict[str, io.BytesIO] = {}
        self._writer = ThreadPoolExecutor(1, "metrics")
        self._written: Future[None] = self._writer.submit(lambda: None)
        self._flush_seconds: float = REMOTE_FLUSH_SECONDS if self._store.has_latency else LOCAL_FLUSH_SECONDS
        self._flushed_at = time.monotonic()
        self._add_event(file_version="brain.Event:2")
        # At this mark TensorBoard forgets what earlier files said of this step and later ones.
        self._add_event(step=first_step, session_log={"status": "START"})

    def add(self, step: int, training: Mapping[str, float], validation: Mapping[str, float]) -> None:
        """Step 0 has only an evaluation. It gets no line in `METRICS_NAME`, whose readers expect a loss in each."""
        if training:
            named = {f"validation_{name}": value for name, value in validation.items()}
            self._add_line(self._lines, {"step": step, **training, **named})
        if validation:
            self._add_line(self._evaluations, {"step": step, **validation})
            scores = ", ".join(f"{name} {each:.4f}" for name, each in validation.items())
            logger.info("step %d, validation: %s", step, scores)
        groups = {"train": training, "validation": validation}
        values = [
            {"tag": f"{group}/{name}", "simple_value": value}
            for group, figures in groups.items()
            for name, value in figures.items()
        ]
        self._add_event(step=step, summary={"value": values})
        if time.monotonic() - self._flushed_at >= self._flush_seconds and self._written.done():
            self._written.result()
            self.start_flush()

    def start_flush(self) -> Future[None]:
        """Return the future that is done when all figures so far are stored."""
        waiting, self._waiting, self._flushed_at = self._waiting, {}, time.monotonic()
        self._written = self._writer.submit(self._append, waiting, self._written)
        return self._written

    def flush(self) -> None:
        self.start_flush().result()

    def _append(self, waiting: Mapping[str, io.BytesIO], earlier: Future[None]) -> None:
        earlier.result()  # Going on after a failed write would leave a gap.
        for location, added in waiting.items():
            self._store.append(location, added.getvalue())
        if self._store.has_latency and (info := self._store.stat(self._lines)):
            self._flush_seconds = max(REMOTE_FLUSH_SECONDS, info.size / REPLACED_BYTES_PER_SECOND)

    def _add_line(self, location: str, figures: Mapping[str, float]) -> None:
        self._waiting.setdefault(location, io.BytesIO()).write(json.dumps(figures).encode() + b"\n")

    def _add_event(self, **fields: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        events = self._waiting.setdefault(self._events, io.BytesIO())
        RecordWriter(events).write(Event(wall_time=time.time(), **fields).SerializeToString())


def last_step(model_dir: str) -> int:
    """Return the last step whose figures are stored, or 0."""
    location = f"{model_dir}/{METRICS_NAME}"
    if not (info := store_for(location).stat(location)):
        return 0
    lines = files.read_bytes(location, max(info.size - _TAIL_BYTES, 0), info.size).splitlines()
    return max(filter(None, map(_step_of, lines)), default=0)


def _drop_lines_from(location: str, first_step: int) -> None:
    """Drop the figures of steps that will be run again, and a last line that a kill left incomplete."""
    if files.is_file(location):
        lines = files.read_bytes(location).split(b"\n")[:-1]
        kept = (line + b"\n" for line in lines if (step := _step_of(line)) is not None and step < first_step)
        files.write_bytes(location, b"".join(kept))


def _step_of(line: bytes) -> int | None:
    try:
        return int(json.loads(line)["step"])
    except (ValueError, KeyError, TypeError):
        return None
