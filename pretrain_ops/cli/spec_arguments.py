"""The spec that a command line names, with its --set and --date."""

import re
from argparse import Namespace
from datetime import UTC, datetime

from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.experiments import DATA_BLOCKS, settings_key
from pretrain_ops.pipeline.stages import check_task_ids
from pretrain_ops.runners import check_runner
from pretrain_ops.runners.checks import impersonate
from pretrain_ops.spec import Spec, load_spec


def spec_of(arguments: Namespace) -> Spec:
    spec = load_spec(arguments.spec, arguments.set).on_date(arguments.date or datetime.now(UTC))
    check_task_ids(spec)
    impersonate(spec)
    return spec


def is_overridden(arguments: Namespace, key: str) -> bool:
    """Tell whether a --set gives this dotted key, a key inside it, or a block around it."""
    given = (override.partition("=")[0].strip() for override in arguments.set)
    return any(f"{each}.".startswith(f"{key}.") or key.startswith(f"{each}.") for each in given)


def sets_experiment(arguments: Namespace, spec: Spec) -> bool:
    """Tell whether --set makes the corpus, tokenizer or recipe differ from the file's."""
    others = [each for each in arguments.set if re.split(r"[.=]", each)[0].strip() not in DATA_BLOCKS]
    try:
        return others != arguments.set and settings_key(load_spec(arguments.spec, others)) != settings_key(spec)
    except InputError:  # The file is not a valid spec without these overrides, so they do change it.
        return True


def check_spec(spec: Spec) -> None:
    """Refuse a runner or a training that cannot work, before hours are spent on the records."""
    check_runner(spec)
    if spec.training:
        from pretrain_ops.training import check_training  # The trainers take a while to import.

        check_training(spec)
