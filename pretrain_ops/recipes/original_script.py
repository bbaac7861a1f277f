"""The protocol of a recipe that reproduces a published script: that script's output, and its trainer's flags."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.store.manifest import Manifest

SCRIPTS_FORMAT = "tfrecord"
"""The `record_format` that every original script writes, and that its trainer reads."""


@dataclass(frozen=True)
class TrainerCall:
    arguments: Sequence[str]
    cwd: str
    complete: bool
    """Whether the trainer's defaults stand for the flags that are left out, rather than ours."""


@dataclass(frozen=True)
class FlagReport:
    problems: list[str]
    right_flags: list[str]


@dataclass
class ScriptOutput:
    """The files that an original script wrote into one folder with one set of flags."""

    recipe: HasOriginalScript
    folder: str
    vocab_size: int
    records: dict[str, int | None] = field(default_factory=dict)
    """For each file's name, how many the script says that it wrote, if it does."""
    unknown_settings: frozenset[str] = frozenset()


class HasOriginalScript(Recipe):
    model_dir_flag: ClassVar[str] = "model_dir"
    """The original trainer's flag for its model's folder."""

    @classmethod
    @abstractmethod
    def find_script_output(cls, path: str) -> tuple[list[ScriptOutput], list[str]]:
        """Return what the script wrote at `path`, if anything, and the problems that show without reading records."""

    @abstractmethod
    def compare_flags(
        self, call: TrainerCall, folder: str | None, unknown_settings: frozenset[str] = frozenset()
    ) -> FlagReport:
        """Check a trainer's command line against the records in `folder`. With None, flags that name files pass."""

    def trainer_warnings(self, command: Sequence[str], vocab_size: int) -> list[str]:
        """List the original trainer's known limits that this command would run into."""
        return []


def name_of_records(recipe: Recipe, record_format: str) -> str:
    """Name a build's records in a message that says that no original trainer reads them."""
    return recipe.kind if record_format == SCRIPTS_FORMAT else f"{recipe.kind} with record_format {record_format}"


def flags_of_build(recipe: Recipe, manifest: Manifest, call: TrainerCall, folder: str) -> FlagReport:
    """Check a trainer's flags against a build, and give the right ones, whether its recipe or its format has them."""
    report = compare_build_flags(recipe, manifest.record_format, call, folder)
    of_format = container_for(manifest.record_format).trainer_flags(manifest, folder)
    return FlagReport(report.problems, [*report.right_flags, *of_format])


def compare_build_flags(recipe: Recipe, record_format: str, call: TrainerCall, folder: str | None) -> FlagReport:
    """Check a trainer's flags against a build. If no original trainer can read the build, there are no right flags."""
    if isinstance(recipe, HasOriginalScript) and record_format == SCRIPTS_FORMAT:
        return recipe.compare_flags(call, folder)
    if call.complete:
        name = name_of_records(recipe, record_format)
        raise InputError(f"{name} has no original trainer, so there are no flags to check. Leave them out.")
    return FlagReport([], [])
