"""`pretrain-ops plan` says what a build would do, and what it would cost."""

import time

from pretrain_ops.pipeline.generate.estimate import Estimate, disk_shortage, estimate_build, free_bytes
from pretrain_ops.pipeline.generate.missing_records import survey_store
from pretrain_ops.pipeline.generate.rebuild_reasons import find_causes
from pretrain_ops.pipeline.generate.shard_counts import ShardCounts
from pretrain_ops.pipeline.shuffle.estimate import shuffle_bytes
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus, with_sound_text
from pretrain_ops.pipeline.validate.corpus_size_check import shrink_baselines, shrink_problems
from pretrain_ops.spec import Spec
from pretrain_ops.store.stored import Stored


class PlannedStep(Stored):
    stage: str
    source: str | None
    """The source whose own step this is, if it is not one of all sources."""
    documents: int
    dropped: int


class Plan(Stored):
    curation: list[PlannedStep]
    shards: ShardCounts
    estimate: Estimate
    shuffle_bytes: int
    """The bytes that `shuffle` would write, which the estimate leaves out."""
    reasons: list[str]
    free_bytes: int | None
    problems: list[str]
    """The problems that would stop the build."""


def plan_build(spec: Spec, corpus: SplitCorpus, is_experiment: bool = False) -> Plan:
    settled, baselines = corpus.settled(spec), shrink_baselines(spec, is_experiment, time.time())
    survey = survey_store(settled, corpus)
    estimate = with_sound_text(spec, corpus, lambda: estimate_build(settled, survey))
    shuffled = shuffle_bytes(spec, survey, estimate)
    shortage = disk_shortage(spec, estimate.new_bytes + shuffled)
    return Plan(
        curation=[
            PlannedStep(
                stage=step.stage, source=step.source, documents=step.reached.total(), dropped=step.dropped.total()
            )
            for step in (corpus.funnel.steps if corpus.funnel else ())
        ],
        shards=survey.counts,
        estimate=estimate,
        shuffle_bytes=shuffled,
        reasons=find_causes(settled, survey).reasons(survey.counts),
        free_bytes=free_bytes(spec),
        problems=[*filter(None, [shortage]), *shrink_problems(settled, corpus, baselines)],
    )
