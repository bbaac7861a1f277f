"""The commands that list, protect, choose and remove an output's builds."""

import logging
from argparse import Namespace

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.cli.spec_arguments import sets_experiment, spec_of
from pretrain_ops.commands.builds import pin_build, promote_build, roll_back
from pretrain_ops.pipeline.stages import STAGES
from pretrain_ops.retention.collect import collect_garbage
from pretrain_ops.runners import check_runner
from pretrain_ops.store.build_list import list_builds
from pretrain_ops.store.output import Output

logger = logging.getLogger(__name__)


def gc(arguments: Namespace) -> Outcome:
    spec = spec_of(arguments)
    check_runner(spec)
    collected = collect_garbage(spec, STAGES, arguments.unfinished, sets_experiment(arguments, spec))
    if collected.unfinished_runs and not arguments.unfinished:
        logger.info("The files of unfinished runs were kept, so that they can resume. Add --unfinished to remove them.")
    if not spec.keep and len(collected.kept_builds) > 1:
        logger.info("The spec has no `keep`, so every build stays. To keep the newest three, add --set keep=3.")
    return Outcome(str(collected), collected.model_dump())


def builds(arguments: Namespace) -> Outcome:
    spec = spec_of(arguments)
    listed = list_builds(Output(spec.output))
    lines = [
        "  ".join(
            [
                each.build_id,
                each.created or "(its manifest is damaged)",
                f"{each.records or 0:>13,} records",
                *([f"for {each.date}"] if each.date else []),
                *(mark for mark in ("latest", "held", "pinned", "experiment") if getattr(each, mark)),
            ]
        )
        for each in listed
    ]
    return Outcome(
        "\n".join(lines) or f"{spec.output} has no build.", {"builds": [each.model_dump() for each in listed]}
    )


def pin(arguments: Namespace) -> Outcome:
    is_pinned = arguments.command == "pin"
    build_id = pin_build(spec_of(arguments), arguments.id, is_pinned).id
    state = "pinned, so it is never removed" if is_pinned else "not pinned, so `gc` and `keep` may remove it"
    return Outcome(f"Build {build_id} is {state}.", {"build_id": build_id, "pinned": is_pinned})


def rollback(arguments: Namespace) -> Outcome:
    build_id = roll_back(spec_of(arguments), arguments.id).id
    text = f"LATEST is held at {build_id}. Until `promote`, later builds do not move it, and the DAG trains nothing."
    return Outcome(text, {"build_id": build_id, "held": True})


def promote(arguments: Namespace) -> Outcome:
    build_id = promote_build(spec_of(arguments), arguments.id).id
    return Outcome(f"LATEST is {build_id}, and later builds move it.", {"build_id": build_id, "held": False})
