"""`init` and `schema`, which help to write a spec."""

import inspect
import json
from argparse import Namespace
from pathlib import Path

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.errors import InputError
from pretrain_ops.recipes import KINDS, recipe_class
from pretrain_ops.settings import suggest


def init(arguments: Namespace) -> Outcome:
    if arguments.kind not in KINDS:
        raise InputError(f"The recipe '{arguments.kind}' is unknown; {suggest(arguments.kind, KINDS)}")
    template = Path(inspect.getfile(recipe_class(arguments.kind))).with_name("template.yaml")
    return Outcome(template.read_text(encoding="utf-8").rstrip())


def schema(arguments: Namespace) -> Outcome:
    from pretrain_ops.commands.schema import spec_schema  # It imports every recipe, step and trainer.

    return Outcome(json.dumps(spec_schema(), indent=2))
