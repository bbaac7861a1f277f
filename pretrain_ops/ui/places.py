"""Where a task writes. It travels to the API server in the serialised DAG, as the task's `doc_json`."""

import json
from typing import Literal, NamedTuple

Shelf = Literal["builds", "failed"]
"""The folders of an output that hold reports."""
_KEY = "pretrain_ops"


class Places(NamedTuple):
    output: str
    model_dir: str | None

    def to_json(self) -> str:
        return json.dumps({_KEY: self._asdict()})

    @classmethod
    def from_json(cls, text: str | None) -> "Places | None":
        """Return None for the `doc_json` of any other task."""
        if not text or not text.startswith(f'{{"{_KEY}":'):
            return None
        found = json.loads(text)[_KEY]
        return cls(found["output"], found["model_dir"])
