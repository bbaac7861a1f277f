"""What a runner is given: small descriptions of work, which can travel as JSON."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from pretrain_ops.store.stored import Stored

Result = TypeVar("Result", bound=Stored)


class Job(Stored, Generic[Result]):
    """A unit of work, which runs when it is called and is idempotent. Its `str` names it in errors."""

    def warm_up(self) -> object:
        """Load what is slow to load, so that forked workers share it."""

    @abstractmethod
    def __call__(self) -> Result: ...

    @property
    def size(self) -> int:
        """The number of bytes that the job reads, or 0 if unknown. It is used to estimate the time left."""
        return 0

    @property
    def count(self) -> int:
        """How many of `Work.unit` the job covers."""
        return 1

    def input_fingerprint(self) -> str | None:
        """Fingerprint the inputs that the job's description does not fix. A result is kept while this is the same."""
        return None

    def still_holds(self, result: Result) -> bool:
        """Tell whether what an earlier call wrote is still there."""
        return True

    def counters(self, result: Result) -> dict[str, int]:
        """Return the amounts that this result adds to Beam's counters."""
        return {}


@dataclass(frozen=True)
class Work(Generic[Result]):
    action: str
    """The verb in the progress line, such as "Writing"."""
    unit: str
    jobs: Sequence[Job[Result]]
    step: str = "work"
    """The word in a remote job's name, such as "generate"."""
    key: str | None = None
    """A hash of all the step's inputs. It keeps a remote job's name the same when `jobs` holds only the rest."""
    before: Sequence["Work[Any]"] = ()
    """Earlier rounds, each of which ends before the next starts. Their jobs leave their results in the store."""

    @property
    def rounds(self) -> list["Work[Any]"]:
        """The rounds that have jobs, in order. A cluster runs them all as one job."""
        return [each for each in (*self.before, self) if each.jobs]


class Runner(Protocol):
    def run(self, work: Work[Result]) -> list[Result]:
        """Return the jobs' results, in their order."""
