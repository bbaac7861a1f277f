"""The base of everything that is kept as JSON."""

import logging
from typing import Self

import pydantic

from pretrain_ops.errors import ValidationError
from pretrain_ops.storage import files

logger = logging.getLogger(__name__)


class Stored(pydantic.BaseModel):
    """Unknown keys are ignored, so that a later release may add some."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    @classmethod
    def load(cls, location: str) -> Self:
        try:
            return cls.model_validate_json(files.read_bytes(location))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            fault = " ".join([*map(str, first["loc"]), first["msg"]])
            raise ValidationError(f"{location} is damaged ({fault}). Delete it and build again.") from error

    @classmethod
    def load_if_sound(cls, location: str) -> Self | None:
        """Load a file that we can make again or do without. Return None if it is missing or damaged."""
        try:
            return cls.load(location)
        except FileNotFoundError:
            return None
        except ValidationError:
            logger.warning("%s is damaged, so this run does without it.", location)
            return None
