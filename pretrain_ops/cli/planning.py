"""`plan`, which says what a build would do."""

import logging
from argparse import Namespace
from datetime import timedelta

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.cli.spec_arguments import check_spec, sets_experiment, spec_of
from pretrain_ops.commands.plan import plan_build
from pretrain_ops.pipeline.command_run import CommandRun
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.pipeline.stage import Run
from pretrain_ops.progress import format_size, plural

logger = logging.getLogger(__name__)


def plan(arguments: Namespace) -> Outcome:
    spec = spec_of(arguments)
    check_spec(spec)
    is_experiment = sets_experiment(arguments, spec)
    with CommandRun(Run(spec, is_experiment, is_plan=True)) as stages:
        corpus = stages.make("shards", SplitCorpus)
        planned = plan_build(spec, corpus, is_experiment)
    for problem in planned.problems:
        logger.warning("The build would stop. %s", problem)
    shards, estimate = planned.shards, planned.estimate
    free = "" if planned.free_bytes is None else f", of {format_size(planned.free_bytes)} free"
    workers = plural(estimate.workers, "worker")
    lines = [
        *(f"Would build {reason}" for reason in planned.reasons),
        *(f"Curate:  {step}" for step in (corpus.funnel.steps if corpus.funnel else ())),
        f"Shards:  {shards.total:,} ({shards.built:,} to build, {shards.reused:,} reused)",
        f"Records: about {estimate.records:,}",
        f"Size:    about {format_size(estimate.bytes)} ({format_size(estimate.new_bytes)} to write{free})",
        f"Time:    about {timedelta(seconds=round(estimate.seconds))} with {workers} on this machine",
    ]
    if planned.shuffle_bytes:
        lines.append(f"Shuffle: about {format_size(planned.shuffle_bytes)} more to write, not counted in the time")
    return Outcome("\n".join(lines), planned.model_dump())
