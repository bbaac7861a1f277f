"""`python -m pretrain_ops.kernels` compiles every kernel into the cache, so that no later build has to."""

import importlib
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm  # type: ignore[import-untyped]

from pretrain_ops.kernels.calling import Kernel

_PACKAGE = Path(__file__).parents[1]


def all_kernels() -> Iterator[Kernel]:
    for path in sorted(_PACKAGE.rglob("*.py")):
        if b"\n@kernel\n" in path.read_bytes():
            name = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
            members = vars(importlib.import_module(name)).values()
            yield from (each for each in members if isinstance(each, Kernel) and each.function.__module__ == name)


if __name__ == "__main__":
    for each in tqdm(list(all_kernels()), "Compiling", unit=" kernels", disable=None):
        each.load()
