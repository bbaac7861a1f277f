"""What a trainer is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pretrain_ops.containers.base import StoredFile
from pretrain_ops.loading.split import Source, Split
from pretrain_ops.recipes import recipe_of
from pretrain_ops.records.schema import Schema
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import DEFAULT_RECORD_FORMAT, Manifest, TokenizerFile
from pretrain_ops.store.output import Build

METRICS_NAME = "metrics.jsonl"
VALIDATION_NAME = "validation.jsonl"
"""This file holds only the evaluations, which are too rare to be found by sampling a long `METRICS_NAME`."""

VALIDATION_SEED = 0
"""Runs with different seeds are evaluated on the same batches."""

_CASING_KEYS = ("do_lower_case", "uncased")


@dataclass(frozen=True)
class TrainingData:
    """A validated build, as its manifest describes it."""

    records_id: str
    """This stays the same when a corpus file is renamed, so a checkpoint names it and not the build."""
    files: Sequence[StoredFile]
    vocab_size: int
    recipe: Mapping[str, Any]
    """The recipe's settings."""
    layout: Mapping[str, Any]
    """What a reader must know of the records' order. For XLNet, `batch_size`, and a flag for each `backward_rows`."""
    schema: Schema
    record_format: str = DEFAULT_RECORD_FORMAT
    validation_files: Sequence[StoredFile] = ()
    sources: Sequence[Source] = ()
    """The train split's weighted sources, if it has weights."""
    tokenizer: TokenizerFile | None = None
    tokenizer_path: str = ""
    start_from: str | None = None
    """The `model_dir` of an earlier training, whose last weights a new run starts from."""
    build: str = ""
    build_id: str = ""
    held_out_name: str = "validation"
    held_out_by_source: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The places of each source's files among `validation_files`, if the corpus has several sources."""

    @classmethod
    def of(cls, build: Build, manifest: Manifest, start_from: str | None = None) -> Self:
        train, validation, test = (Split.of(build, manifest, name) for name in ("train", "validation", "test"))
        held_out_name, by_source = "validation" if validation.files else "test", dict[str, list[int]]()
        for place, file in enumerate(each for each in manifest.files if each.split == held_out_name and each.records):
            by_source.setdefault(file.source, []).append(place)
        return cls(
            records_id=manifest.records_id,
            files=train.files,
            vocab_size=manifest.tokenizer.vocab_size,
            recipe=recipe_of(manifest).model_dump(),
            layout=manifest.layout,
            schema=train.schema,
            record_format=manifest.record_format,
            validation_files=validation.files or test.files,
            sources=train.sources,
            tokenizer=manifest.tokenizer,
            tokenizer_path=files.join(build.path, manifest.tokenizer.name),
            start_from=start_from,
            build=build.path,
            build_id=manifest.build_id,
            held_out_name=held_out_name,
            held_out_by_source=by_source if len(manifest.sources) > 1 else {},
        )

    @property
    def train(self) -> Split:
        return Split(self.files, self.schema, self.record_format, self.layout.get("batch_size"), self.sources)

    @property
    def validation(self) -> Split:
        return Split(self.validation_files, self.schema, self.record_format, self.layout.get("batch_size"))

    def evaluations(self, batches: int) -> dict[str | None, tuple[Split, int]]:
        """Return what an evaluation reads, and how many batches at most: the whole split under None, then each source.

        The sources share as many batches as the whole split has, so that a small one is judged as well as a large one.
        """
        if not (whole := self.validation).files:
            return {}
        share = -(-batches // max(len(self.held_out_by_source), 1))
        return {None: (whole, batches)} | {
            source: (replace(whole, files=[whole.files[place] for place in places]), share)
            for source, places in self.held_out_by_source.items()
        }

    @property
    def keeps_order(self) -> bool:
        """Whether the records were written as batches, which must be read as they are."""
        return "batch_size" in self.layout

    @property
    def casing_key(self) -> str | None:
        return next((key for key in _CASING_KEYS if key in self.recipe), None)

    @property
    def is_lower_cased(self) -> bool | None:
        """This is None where the casing is up to the tokenizer."""
        # The TAPAS builds of 0.1.0 leave the setting open, and are lower-cased.
        return self.recipe[self.casing_key] is not False if self.casing_key else None


def joined_scores(scores: Mapping[str | None, Mapping[str, float]]) -> dict[str, float]:
    """Return the scores of the whole held-out split, and each source's loss as `loss/SOURCE`."""
    return {**scores.get(None, {}), **{f"loss/{source}": each["loss"] for source, each in scores.items() if source}}


@dataclass(frozen=True)
class TrainingResult:
    """The outcome of a training. A `command` trainer reports no steps or losses."""

    model_dir: str
    steps: int | None = None
    first_loss: float | None = None
    last_loss: float | None = None
    validation: Mapping[str, float] | None = None
    """The last step's scores on held-out records, if the build has any."""
