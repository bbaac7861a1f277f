"""For a process whose parent does the waiting, as an Airflow task does for its step."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from pretrain_ops.runners.remote.watch import RemoteJob
from pretrain_ops.store.stored import Stored


class Pending(Stored):
    """A job to wait for. The step is then run again, and given this."""

    job: RemoteJob
    size: int
    """How many of the step's jobs were left."""
    is_verdict: bool
    """This is false for a job that an earlier try cancelled, which only stands in the way of a new one."""


class JobPending(Exception):
    """Ends a step that has handed its job over."""


@dataclass(frozen=True)
class Supervisor:
    pid: int
    hand_over: Callable[[Stored], object]
    """Takes a `Pending`, or a Vertex AI `Submission`, which the parent turns into one."""
    awaited: Pending | None = None
    labels: dict[str, str] = field(default_factory=dict)
    anonymous: bool = False

    def is_alive(self) -> bool:
        return os.getppid() == self.pid


supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)
