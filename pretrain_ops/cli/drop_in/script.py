"""The base class of the drop-in commands."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from pretrain_ops.cli.drop_in.flags import Flags
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files, store_for

Written = dict[str, list[str]]
"""The paths that were written, by split."""


class Script(ABC):
    kind: ClassVar[str]
    own_flags: ClassVar[Mapping[str, str]]
    """The original's flags that are not settings of the recipe, with their help texts."""
    corpus_flag: ClassVar[str] = "input_file"
    tokenizer_flag: ClassVar[str] = "vocab_file"
    own_booleans: ClassVar[tuple[str, ...]] = ()
    not_flags: ClassVar[tuple[str, ...]] = ()
    """Settings of the recipe that follow from other flags."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """The original's defaults for the settings that a spec may leave open."""
    sharding_note: ClassVar[str]

    def __init__(self, flags: Flags) -> None:
        self.flags = flags

    @abstractmethod
    def blocks(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the equivalent spec's blocks, given the recipe's settings from the flags and their defaults."""

    @abstractmethod
    def outputs(self, spec: Spec) -> list[str]:
        """List the files that this run is sure to write, and that no other run may be writing."""

    @abstractmethod
    def place(self, spec: Spec, generated: GeneratedRecords) -> Written:
        """Put the store's records where the original would have."""

    def without_input(self) -> str | None:
        """Return the reason if this run has no input and that is not an error."""
        return None


def resolved(location: str) -> str:
    return store_for(location).resolve(files.absolute(location))


def output_file(location: str) -> str:
    """Check an output's path, and resolve a symbolic link. The originals write through one, and we rename over it."""
    path = files.absolute(location)
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise InputError(f"{path} is a pipe or a device, but the output must be a regular file. Name a file.")
    if location.endswith("/") or os.path.isdir(path):
        raise InputError(f"{path} is a folder, but a file is to be written there. Name a file in it.")
    return resolved(path) if os.path.islink(path) else path
