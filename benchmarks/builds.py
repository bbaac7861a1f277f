"""What `pretrain-ops build` costs."""

import json
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, measure
from pretrain_ops.store.output import Build

PROGRAM = Path(sys.executable).with_name("pretrain-ops")
MEMORY_LIMIT = 1_000_000_000
"""For any one process."""
MEMORY_GROWTH = 1.2
"""From a corpus of 40 MB to one of 200."""


def build(
    corpus: Path,
    tokenizer: Path | None,
    recipe: Mapping[str, Any],
    environment: dict[str, str] | None = None,
    **blocks: Any,
) -> Cost:
    """The whole process, with one worker, into an empty output beside the corpus. Its `output` is that of `--json`."""
    with tempfile.TemporaryDirectory(dir=corpus.parent) as folder:
        return build_in(Path(folder), corpus, tokenizer, recipe, blocks, environment)


def kept_build(corpus: Path, tokenizer: Path | str, recipe: Mapping[str, Any], folder: Path, **blocks: Any) -> Build:
    """For those who go on to read the records. Its spec is `spec.yaml` in the folder."""
    folder.mkdir(exist_ok=True)
    return Build(json.loads(build_in(folder, corpus, tokenizer, recipe, blocks).output)["path"])


def build_in(
    folder: Path,
    corpus: Path,
    tokenizer: Path | str | None,
    recipe: Mapping[str, Any],
    blocks: Mapping[str, Any],
    environment: dict[str, str] | None = None,
) -> Cost:
    content = {
        "name": "benchmark",
        "corpus": {"paths": [str(corpus.resolve())], "documents": "blank_line"},
        "tokenizer": tokenizer and {"path": str(tokenizer.resolve()) if isinstance(tokenizer, Path) else tokenizer},
        "recipe": recipe,
        "runner": {"workers": 1},
        "output": "out",
        **blocks,
    }
    spec = folder / "spec.yaml"
    spec.write_text(json.dumps(content))
    return measure([PROGRAM, "build", "--json", spec], environment)
