"""What a command prints."""

from typing import Any, NamedTuple


class Outcome(NamedTuple):
    text: str
    json: dict[str, Any] | None = None
    exit_status: int = 0
