"""Each step's figures: a line of `metrics.jsonl`, and events for TensorBoard."""

import io
import json
import time
from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from pretrain_ops.storage import files, store_for
from pretrain_ops.training.job import METRICS_NAME, VALIDATION_NAME

# On an object store, an append uploads the whole file again.
LOCAL_FLUSH_SECONDS = 1
REMOTE_FLUSH_SECONDS = 60


class Metrics:
    def __init__(self, model_dir: str, steps_done: int) -> None:
        self._lines = _Lines(f"{model_dir}/{METRICS_NAME}", steps_done)
        self._evaluations = _Lines(f"{model_dir}/{VALIDATION_NAME}", steps_done)
        self._events_path = f"{model_dir}/tensorboard/events.out.tfevents.{time.time_ns()}"
        self._flush_seconds = REMOTE_FLUSH_SECONDS if store_for(model_dir).has_latency else LOCAL_FLUSH_SECONDS
        self._events = io.BytesIO()
        self._flushed_at = time.monotonic()
        self._add_event(file_version="brain.Event:2")
        # At this mark TensorBoard forgets what earlier files said of this step and later ones.
        self._add_event(step=steps_done + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, training: Mapping[str, float], validation: Mapping[str, float]) -> None:
        self._lines.add(step, {**training, **{f"validation_{name}": value for name, value in validation.items()}})
        if validation:
            self._evaluations.add(step, validation)
        groups = {"train": training, "validation": validation}
        values = [
            {"tag": f"{group}/{name}", "simple_value": value}
            for group, figures in groups.items()
            for name, value in figures.items()
        ]
        self._add_event(step=step, summary={"value": values})
        if time.monotonic() - self._flushed_at >= self._flush_seconds:
            self.flush()

    def flush(self) -> None:
        self._lines.flush()
        self._evaluations.flush()
        events, self._events = self._events, io.BytesIO()
        _append(self._events_path, events.getvalue())
        self._flushed_at = time.monotonic()

    def _add_event(self, **fields: Any) -> None:
        RecordWriter(self._events).write(Event(wall_time=time.time(), **fields).SerializeToString())


class _Lines:
    def __init__(self, location: str, steps_done: int) -> None:
        """Drop the figures of steps that will be run again, and a line that a kill tore."""
        self._location, self._waiting = location, list[str]()
        if files.is_file(location):
            old = files.read_bytes(location).decode(errors="replace").split("\n")[:-1]
            kept = (f"{line}\n" for line in old if _is_of_step_up_to(line, steps_done))
            files.write_bytes(location, "".join(kept).encode())

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        self._waiting.append(json.dumps({"step": step, **figures}) + "\n")

    def flush(self) -> None:
        lines, self._waiting = self._waiting, []
        _append(self._location, "".join(lines).encode())


def _append(location: str, added: bytes) -> None:
    if added:
        store_for(location).append(location, added)


def _is_of_step_up_to(line: str, last_step: int) -> bool:
    try:
        return bool(json.loads(line)["step"] <= last_step)
    except (ValueError, KeyError, TypeError):
        return False
