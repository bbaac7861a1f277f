"""The log: where it goes, and how a long step shows how far it has come."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

logger = logging.getLogger(__name__)
findings = logging.getLogger("pretrain_ops.findings")
"""The log of what is true of a build's corpus and records. A run that finds no change repeats these lines."""

SECONDS_BETWEEN_LINES = 10.0
SECONDS_BETWEEN_BARS = 0.2
_ERASE_LINE = "\r\x1b[K"


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return _ERASE_LINE * _is_terminal() + prefix + super().format(record)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    package = logging.getLogger("pretrain_ops")
    package.handlers = [handler]
    package.propagate = False
    package.setLevel(logging.INFO)


def _is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


@dataclass(frozen=True)
class Status:
    action: str
    done: int
    total: int
    """This is 0 for work that cannot be counted."""
    unit: str
    share: float
    """The share of the whole work that is done, counting the finished parts of jobs that are under way."""
    rate: str
    seconds_left: int | None
    bytes: int
    """The bytes written so far."""

    @classmethod
    def uncounted(cls, action: str) -> "Status":
        return cls(action, 0, 0, "", 0, "", None, 0)

    def __str__(self) -> str:
        left = "time left unknown" if self.seconds_left is None else f"{timedelta(seconds=self.seconds_left)} left"
        count = f"{self.done:,} of {self.total:,} {self.unit} ({int(self.share * 100)}%)"
        return f"{self.action}: {count}, {self.rate}, {left}, {format_size(self.bytes)} written"


status_watcher: ContextVar[Callable[[Status | None], None] | None] = ContextVar("status_watcher", default=None)
"""A callback that receives the status of the current step, and None when the step ends."""
LOADING = "Loading models and compiled code"
_uncounted: list[str] = []
"""The actions of the `still_working` blocks that are open. Only the innermost is shown."""


class Progress:
    """Shows a bar on a terminal, and otherwise logs a line every so often. Call `advance` at least once a second."""

    def __init__(self, action: str, total: int, unit: str, size: int = 0) -> None:
        """`size` is the bytes to read. They tell the time left better than units do."""
        self._action, self._total, self._unit, self._size = action, total, unit, size
        self._done = self._read = self._written = 0
        self._started = self._shown = time.monotonic()
        self._bar, self._watcher = _new_bar() if _is_terminal() else None, status_watcher.get()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _show_uncounted()
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1, *, read: int = 0, written: int = 0) -> None:
        """Count finished work. A count of 0 only refreshes the bar or the log."""
        self._done, self._read, self._written = self._done + count, self._read + read, self._written + written
        now = time.monotonic()
        if self._watcher:
            self._watcher(self.status())
        if self._bar is not None:
            status = self.status()
            self._bar.set_description_str(str(status), refresh=False)
            self._bar.n = min(status.share, 1)
            self._bar.update(0)
        elif now - self._shown >= SECONDS_BETWEEN_LINES:
            self._shown = now
            logger.info("%s", self.status())

    def status(self) -> Status:
        seconds = max(time.monotonic() - self._started, 1e-6)
        share = self._read / self._size if self._size else self._done / max(self._total, 1)
        amount, unit = (self._read / 1e6, "MB") if self._size else (self._done, self._unit)
        rate = f"{amount / seconds:,.2f} {unit}/s"
        left = round(seconds * (1 - share) / share) if share else None
        return Status(self._action, self._done, self._total, self._unit, share, rate, left, self._written)


def _new_bar() -> Any:
    from tqdm import tqdm  # type: ignore[import-untyped]

    tqdm.monitor_interval = 0  # Workers are forked while a bar shows, so it may not start a thread.
    tqdm.set_lock(threading.RLock())  # The default is a semaphore that processes share.
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return tqdm(
        total=1,
        bar_format="[{bar:10}] {desc}",
        ascii=" #",
        leave=False,
        ncols=columns - 1,
        nrows=2,
        position=0,
        mininterval=SECONDS_BETWEEN_BARS,
        delay=SECONDS_BETWEEN_BARS,
        miniters=0,
    )


meter: MutableSequence[int] = [0, 0]
"""Bytes read and written by this process's jobs. A local worker puts memory here that its parent can see."""


def report(read: int = 0, written: int = 0) -> None:
    """Count bytes from anywhere inside a job. A job that reports nothing for long is named in the log."""
    meter[0] += read
    meter[1] += written


@contextmanager
def still_working(action: str) -> Iterator[None]:
    """Log a line every so often during work that cannot be counted. This starts a thread, so do not fork inside."""
    ended, started = threading.Event(), time.monotonic()

    def repeat() -> None:
        while not ended.wait(SECONDS_BETWEEN_LINES):
            if _uncounted[-1] == action:
                logger.info("%s: %s so far", action, timedelta(seconds=round(time.monotonic() - started)))

    _uncounted.append(action)
    _show_uncounted()
    thread = threading.Thread(target=repeat, name="progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        _uncounted.remove(action)
        _show_uncounted()


def _show_uncounted() -> None:
    if watcher := status_watcher.get():
        watcher(next((Status.uncounted(action) for action in _uncounted[-1:]), None))


def format_size(size: float) -> str:
    """Write a number of bytes in the decimal unit that suits it, as in `1.2 MB`."""
    import humanize

    return humanize.naturalsize(size)


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, as in `1 file` and `1,200 text files`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}es" if noun.endswith(("s", "ch")) else f"{count:,} {noun}s"


def describe_counters(counters: Mapping[str, int]) -> str:
    return ", ".join(f"{counters[name]:,} {name}" for name in sorted(counters, reverse=True))
