"""`python -m fuzz TARGET FOLDER [libFuzzer's flags]`. The folder keeps the inputs, and one that fails."""

import gc
import inspect
import logging
import os
import sys
from collections import defaultdict
from pathlib import Path

import atheris


def main(name: str, place: str, *flags: str) -> None:
    folder = Path(place).absolute()
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    logging.disable()
    from fuzz.targets import TARGETS

    target = TARGETS[name](folder)
    (inputs := folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        target.check(seed)  # This also imports what it needs.
        (inputs / f"seed-{number}").write_bytes(seed)
    instrument()
    branches = defaultdict(lambda: atheris.instrument_func(lambda: None))

    def check(data: bytes) -> None:
        if outcome := target.check(data):
            if outcome not in branches:
                print(f"Reached: {outcome}", file=sys.stderr)
            branches[outcome]()

    atheris.Setup([name, str(inputs), f"-artifact_prefix={folder}/{name}-", "-timeout=25", *flags], check)
    atheris.Fuzz()


def instrument() -> None:
    """Instrument only this package, and not the libraries or the code that the targets compare it with."""
    for function in filter(inspect.isfunction, gc.get_objects()):
        if (function.__module__ or "").startswith("pretrain_ops."):
            atheris.instrument_func(function)


main(*sys.argv[1:])
