"""The interface of a stage. Parsing a DAG imports every stage, so each imports its work only when it runs."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder
from pretrain_ops.spec import Spec
from pretrain_ops.store.claims import Claim, release
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.stored import Stored

if TYPE_CHECKING:
    from pretrain_ops.documents.listing import CorpusFile

Result = TypeVar("Result", bound=Stored)


@dataclass(frozen=True)
class Task:
    """What a stage knows of the Airflow task that runs it. No process is alive between one task and the next."""

    labels: dict[str, str] | None
    """These identify the DAG's run."""
    is_in_dag_run: bool
    """This is false under `airflow tasks test`, after which no next task need come."""
    is_retry: bool


@dataclass
class Run:
    """One pass of a spec through the stages, by a command or by a DAG's tasks."""

    spec: Spec
    is_experiment: bool = False
    validates_early: bool = False
    """Workers then validate each record file as soon as they have written it."""
    task: Task | None = None
    corpus_read_at: float | None = None
    results: dict[str, Stored | str] = field(default_factory=dict)
    """What earlier stages gave, by name: the result itself, or the location where an earlier task stored it."""
    listed: "dict[str, list[CorpusFile]] | None" = None
    """Each source's files, if the command has already listed them."""
    is_plan: bool = False
    """`plan` prints curation's counts itself, so they are then not logged."""

    @property
    def output(self) -> Output:
        return Output(self.spec.output)

    def take(self, name: str, kind: type[Result]) -> Result:
        result = self.results[name]
        if isinstance(result, str):
            return kind.load(result)
        assert isinstance(result, kind), f"'{name}' is a {type(result).__name__}, and not a {kind.__name__}"
        return result

    def start_reading_corpus(self) -> None:
        """Note the time, which orders overlapping builds, and keep the stored text from `gc` between tasks."""
        self.corpus_read_at = self.corpus_read_at or time.time()
        if self.task:
            Claim(text=True, by_task=self.task.is_in_dag_run).make(self.output, self._text_claim(self.task))

    def finish_reading_corpus(self) -> None:
        if self.task:
            release(self.output, self._text_claim(self.task))

    def _text_claim(self, task: Task) -> str:
        return key_of(["text", self.spec.name, task.labels])


@dataclass(frozen=True)
class Stage:
    """One task of the DAG. A subclass's docstring is the task's description in Airflow.

    A stage has no state, and equals its copies, of which Airflow makes many.
    """

    task_id: ClassVar[str]
    takes: ClassVar[tuple[str, ...]] = ()
    """The names of its inputs. Each comes from the nearest earlier stage that gives it, if the spec needs one."""
    gives: ClassVar[str | None] = None
    """The name of its result. A stage that takes and gives the same name stands between two others."""
    stores: ClassVar[Sequence[OwnedFolder]] = ()
    version: ClassVar[int] = 1
    """Raise it when the result's form or meaning changes. A task then refuses a result from before the upgrade.

    What the stage caches has this in its key, and not the package's version, so an upgrade repeats no other work.
    """
    uses_runner: ClassVar[bool] = False

    def is_needed(self, spec: Spec) -> bool:
        """Tell whether the spec has this stage. Do not look at its `airflow` block, which a task does not get."""
        return True

    def unneeded_files(self, needs: Needs) -> Iterable[OwnedFile]:
        """Return the files in `stores` that `gc` may remove. It asks even if the spec no longer needs this stage."""
        return ()

    def temporary_files(self, spec: Spec) -> Iterable[OwnedFile]:
        """Return the files in `stores` that go after every build, even if the spec has no `keep`."""
        return ()


class BuildStage(Stage, ABC, Generic[Result]):
    """A stage of `pretrain-ops build`. Under Airflow its result is stored for the next task."""

    keeps_gc_out: ClassVar[bool] = True
    """If false, a command may run the stage before it takes any lock in the output."""

    def is_needed_by_commands(self, spec: Spec) -> bool:
        """Tell whether `pretrain-ops build` runs the stage, as the DAG does."""
        return True

    @abstractmethod
    def run(self, run: Run) -> Result: ...

    def summary(self, run: Run, result: Result) -> dict[str, Any]:
        """Return the keys that the task's XCom has besides the reference to its result."""
        return {}


class ModelStage(Stage, ABC):
    """A stage that follows a build. It may take days, so it does not keep `gc` out."""

    takes = ("build",)

    @abstractmethod
    def run(self, run: Run, build: Build | None) -> dict[str, Any]:
        """Return the task's XCom, or `{"skipped": reason}`. With no stage upstream, the build is the latest one."""
