"""The three kinds of curation step. A step is its settings: an entry of a spec's `curate` list.

The stage stores what a step measures, for every document, whatever earlier steps decide. Verdicts come from those
measures alone, so a changed threshold reads no text. Parsing a DAG imports the steps, so their methods import their
own heavy modules.
"""

from __future__ import annotations

import functools
import unicodedata
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from pretrain_ops.errors import InputError
from pretrain_ops.own_code import source_files
from pretrain_ops.settings import Settings
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of, key_of_bytes

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.curation.batch import Batch

Measures = Mapping[str, "NDArray[Any]"]
"""Arrays by name, of any type but `object`. Usually each has a row for each document of a batch."""


class Rule(NamedTuple):
    """One reason to drop documents. The report draws a histogram of the `values`, with the `threshold`."""

    reason: str
    fails: NDArray[np.bool_]
    values: NDArray[Any] | None = None
    threshold: float | None = None

    @classmethod
    def above(cls, reason: str, values: NDArray[Any], threshold: float) -> Self:
        return cls(reason, values > threshold, values, threshold)

    @classmethod
    def below(cls, reason: str, values: NDArray[Any], threshold: float) -> Self:
        return cls(reason, values < threshold, values, threshold)


class Step(Settings):
    kind: SkipJsonSchema[str]
    """Its name in the spec, and the `stage` of the documents that it drops."""
    inputs: SkipJsonSchema[dict[str, str]] = Field(default_factory=dict)
    """The stage fills this in with where it has stored the results of `read_inputs`."""

    version: ClassVar[int] = 1
    """Raise it when the measures or the new text change."""
    verdict_settings: ClassVar[tuple[str, ...]] = ()
    """The settings and inputs that neither the measures nor the new text depend on."""
    requirements: ClassVar[tuple[str, ...]] = ()
    """The installed distributions that decide its results. Keys hold their versions, and workers install them."""

    def parts(self) -> Sequence[Step]:
        """Return the steps that this entry stands for."""
        return [self]

    def read_inputs(self, output: str) -> Mapping[str, bytes]:
        """Read the files that the settings name. This runs once in each build, and not on the workers.

        In keys, an input takes the place of the setting with the same name, so a file counts by its content.
        """
        return {}

    def input(self, name: str) -> bytes:
        """Return one of the results of `read_inputs`, on any worker."""
        return _read_input(self.inputs[name])

    def warm_up(self) -> None:
        """Load models and tables, once, before workers are forked. This is not called if nothing is left to do."""

    def measure(self, batch: Batch) -> Measures:
        """Measure each document. Its measures must not depend on the other documents in the batch."""
        return {}

    def counts(self, measures: Measures, reached: NDArray[np.bool_]) -> Mapping[str, int]:
        """Count things for the report and for `check_source`, in the documents that no earlier step has dropped."""
        return {}

    def check_source(self, counts: Mapping[str, int], documents: int) -> None:
        """Raise `InputError` if the step does not suit a source, given its `counts` over so many documents."""

    def own_code(self) -> Mapping[str, bytes]:
        """Return the source files of a user's own step."""
        return source_files(self.kind.partition(":")[0]) if ":" in self.kind else {}

    def key(self, without: Iterable[str] = ()) -> str:
        """Hash everything that decides what it does, apart from these settings."""
        settings = self.model_dump(mode="json", exclude={"inputs"})
        settings |= {name: files.base_name(location) for name, location in self.inputs.items()}
        code = {path: key_of_bytes(content) for path, content in self.own_code().items()}
        kept = {name: settings[name] for name in settings.keys() - set(without)}
        return key_of([kept, self.version, code, [_version_of(name, self.kind) for name in self.requirements]])


class UsesUnicodeTables(Step):
    """A step whose measures depend on Python's Unicode tables, so that its key holds their version."""

    def key(self, without: Iterable[str] = ()) -> str:
        return key_of([super().key(without), unicodedata.unidata_version])


class Filter(Step):
    """A step that drops documents, each by its own measures."""

    is_takedown: ClassVar[bool] = False
    """If true, the report never shows a document that fails it, even if an earlier step dropped that."""

    @abstractmethod
    def rules(self, measures: Measures) -> Iterable[Rule]:
        """Give the rules in order. The first one that a document fails is the reason for dropping it."""


class Transform(Step):
    """A step that changes the text that later steps and the recipe see. It may also be a `Filter`.

    The step itself measures the text as it was before. A document that is left with only white space is dropped.
    """

    hides_text: ClassVar[bool] = True
    """If true, it is also applied to the documents that the report shows for earlier steps."""

    @abstractmethod
    def rewrite(self, batch: Batch) -> Batch:
        """Return `batch.with_texts(...)` or `batch.with_data(...)`, or the batch itself if nothing changes."""


class Deduplicator(Step):
    """A step that keeps only the earliest of the matching documents that reach it."""

    reason: ClassVar[str]

    @abstractmethod
    def sign(self, batch: Batch) -> NDArray[np.uint64]:
        """Return a row for each document. Two match if any column is equal, but a row of zeros matches nothing."""

    def measure(self, batch: Batch) -> Measures:
        return {"signatures": self.sign(batch)}


@functools.lru_cache(maxsize=8)
def _read_input(location: str) -> bytes:
    return files.read_bytes(location)


@functools.cache
def _version_of(distribution: str, kind: str) -> str:
    try:
        return metadata.version(distribution).partition("+")[0]
    except metadata.PackageNotFoundError:
        raise InputError(f"curate: {kind} needs {distribution}. Run `pip install {distribution}`.") from None
