"""`validate`, which checks records and a trainer's flags."""

import dataclasses
import logging
import shlex
from argparse import Namespace

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.commands.validate import audit
from pretrain_ops.errors import ValidationError
from pretrain_ops.progress import plural
from pretrain_ops.runners.local import LocalRunner

logger = logging.getLogger(__name__)


def validate(arguments: Namespace) -> Outcome:
    result = audit(arguments.path, arguments.trainer_flags, LocalRunner())
    lines = []
    if result.problems:
        logger.error("%s", ValidationError(f"{result.path} failed validation:", result.problems))
    else:
        lines.append(f"{result.path} is sound: {plural(result.records, 'record')} in {plural(result.files, 'file')}.")
    if result.trainer_flags:
        lines.append(f"The right flags for the trainer:\n  {shlex.join(result.trainer_flags)}")
    report = {"ok": not result.problems, **dataclasses.asdict(result)}
    return Outcome("\n".join(lines), report, ValidationError.exit_status if result.problems else 0)
