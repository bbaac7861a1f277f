"""The `validate_records` stage."""

from typing import TYPE_CHECKING, Any

from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder
from pretrain_ops.store.output import Build
from pretrain_ops.store.shards import VALIDATION_VERSION

if TYPE_CHECKING:
    from pretrain_ops.pipeline.validate.published_build import PublishedBuild

FAILURE_REPORTS = OwnedFolder("failed", ["{id}/report.html", "{id}/summary.json"])


class Validate(BuildStage["PublishedBuild"]):
    """Reads every new record, and only then publishes the build."""

    task_id = "validate_records"
    takes = ("records",)
    gives = "build"
    # The builds are not listed, since `gc` itself decides which of them stay and removes the rest by their manifests.
    stores = (FAILURE_REPORTS,)
    version = VALIDATION_VERSION
    uses_runner = True

    def run(self, run: Run) -> "PublishedBuild":
        from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
        from pretrain_ops.pipeline.validate.validate_records import validate_records

        spec = run.spec
        published = validate_records(
            spec,
            run.take("records", GeneratedRecords),
            is_experiment=run.is_experiment,
            corpus_read_at=run.corpus_read_at,
            may_be_first=not run.task,
        )
        # A night's build needs no claim: it stays the latest, or its training is skipped.
        if run.task and spec.training and (run.is_experiment or not spec.schedule):
            from pretrain_ops.pipeline.train.training_runs import TrainingRun

            TrainingRun(spec, spec.training, Build(published.path)).claim_build()
        return published

    def summary(self, run: Run, result: "PublishedBuild") -> dict[str, Any]:
        return result.model_dump() | {"is_experiment": run.is_experiment}

    def unneeded_files(self, needs: Needs) -> list[OwnedFile]:
        return FAILURE_REPORTS.expired(needs.output)


STAGE = Validate()
