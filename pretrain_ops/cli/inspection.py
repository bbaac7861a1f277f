"""What `inspect` prints."""

import dataclasses
import os
import sys
from argparse import Namespace
from typing import Any

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.commands.inspect import Inspected, find_source
from pretrain_ops.errors import InputError
from pretrain_ops.report.terminal import feature_lines, sample_lines


def inspect(arguments: Namespace) -> Outcome:
    if arguments.index < 0 or arguments.count < 1:
        raise InputError("--index counts from 0, and --count must be 1 or more.")
    source = find_source(arguments.path, arguments.file, arguments.tokenizer)
    records = source.read(arguments.index, min(arguments.count, sys.maxsize))
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    blocks = (
        sample_lines(record.sample, colour)
        if record.sample and not arguments.features
        else feature_lines(source.name, record.index, record.features)
        for record in records
    )
    text = "\n\n".join(map("\n".join, blocks))
    return Outcome(text, {"file": source.path, "records": list(map(_as_json, records))})


def _as_json(record: Inspected) -> dict[str, Any]:
    view = record.sample and {
        name: value for name, value in dataclasses.asdict(record.sample).items() if name not in ("file", "index")
    }
    return {"index": record.index, "features": record.features, "view": view}
