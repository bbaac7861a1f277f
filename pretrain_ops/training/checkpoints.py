"""Checkpoints: a trainer's own files, committed by a JSON file that is written last and removed first."""

import re
from collections.abc import Mapping
from typing import Any

import pydantic

from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.manifest import TokenizerFile
from pretrain_ops.store.stored import Stored
from pretrain_ops.training.job import TrainingResult

_FILE_NAME = re.compile(r"step-(?P<step>\d{9,})\.(?P<suffix>(json|index|data-\d+-of-\d+)(\..*)?)")


class ModelDescription(Stored):
    """Everything that is needed to rebuild the model without its spec or its build."""

    config: dict[str, Any]
    recipe: Mapping[str, Any]
    tokenizer: TokenizerFile | None


class Checkpoint(Stored):
    """A training's state after one step, apart from its tensors."""

    step: int
    first_loss: float
    last_loss: float
    identity: dict[str, Any]
    settings: dict[str, Any]
    records_read: int
    order_version: int = 0
    """The version of the order in which those records were read."""
    loss_scale: float | None = None
    validation: dict[str, float] | None = None
    model: ModelDescription | None = None
    sizes: dict[str, int] = {}  # noqa: RUF012 - pydantic copies it
    """The size of each of its files, for formats in which a missing or truncated file would go unnoticed."""

    def result(self, model_dir: str) -> TrainingResult:
        return TrainingResult(model_dir, self.step, self.first_loss, self.last_loss, self.validation)


class Checkpoints:
    """The checkpoints' JSON files, which have the same form for both trainers."""

    def __init__(self, model_dir: str, kept: int = 2) -> None:
        self._kept = kept
        self._folder = f"{model_dir}/checkpoints"
        self._store = store_for(self._folder)

    def create_folder(self) -> None:
        self._store.make_folder(self._folder)

    def newest(self) -> Checkpoint | None:
        steps = self._committed_steps()
        if not steps:
            return None
        try:
            return Checkpoint.model_validate_json(files.read_bytes(f"{self._prefix(steps[-1])}.json"))
        except pydantic.ValidationError as error:
            raise self.damaged(steps[-1], error.errors()[0]["msg"]) from error

    def commit(self, checkpoint: Checkpoint) -> None:
        """Call this once all the checkpoint's other files are stored."""
        files.write_bytes(f"{self._prefix(checkpoint.step)}.json", checkpoint.to_json())
        self.prune()

    def prune(self) -> None:
        """Remove old checkpoints, and whatever a killed run left of an unfinished one."""
        kept = self._committed_steps()[-self._kept :]
        for file in sorted(self._files(), key=lambda file: file["suffix"] != "json"):
            is_temporary = "." in file["suffix"]
            if is_temporary or int(file["step"]) not in kept:
                files.remove(f"{self._folder}/{file.string}")

    def _prefix(self, step: int) -> str:
        return f"{self._folder}/step-{step:09d}"

    def _files(self) -> list[re.Match[str]]:
        return [match for name in files.list_names(self._folder) if (match := _FILE_NAME.fullmatch(name))]

    def _committed_steps(self) -> list[int]:
        return sorted(int(file["step"]) for file in self._files() if file["suffix"] == "json")

    def damaged(self, step: int, reason: str) -> PretrainOpsError:
        return PretrainOpsError(
            f"The checkpoint of step {step} is damaged: {reason}\n"
            f"Delete {self._prefix(step)}.json to go on from the checkpoint before it, or from the start."
        )
