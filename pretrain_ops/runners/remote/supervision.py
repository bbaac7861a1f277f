"""How a stage's process hands a remote job to its parent, an Airflow task, which then waits for the job."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from pretrain_ops.runners.remote.watch import RemoteJob
from pretrain_ops.store.stored import Stored


class Pending(Stored):
    """A remote job to wait for. When it has ended, the stage runs again with this as `Supervisor.awaited`."""

    job: RemoteJob
    size: int
    """How many of the step's jobs were left when it was submitted or rejoined."""
    is_verdict: bool
    """Whether this job's outcome is the stage's. It is not if an earlier try cancelled the job: a new one follows."""


class JobPending(Exception):
    """Raised to end a stage's process once it has handed its job to the parent."""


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
