"""The public operators. Any other stage runs in a plain `StageOperator`."""

from typing import Any

from airflow.sdk import Context

from pretrain_ops.airflow.assets import build_asset, predictions_asset
from pretrain_ops.airflow.links import VertexLink
from pretrain_ops.airflow.stage_operator import StageOperator
from pretrain_ops.errors import RunError
from pretrain_ops.pipeline.stage import Stage
from pretrain_ops.pipeline.stages import stage_named
from pretrain_ops.spec.transformers import vertex_job_of


class BuildSdistOperator(StageOperator):
    """Runs `build_sdist`."""

    stage = stage_named("build_sdist")


class CurateCorpusOperator(StageOperator):
    """Runs `curate_corpus`."""

    stage = stage_named("curate_corpus")


class PrepareTokenizerOperator(StageOperator):
    """Runs `prepare_tokenizer`."""

    stage = stage_named("prepare_tokenizer")


class SplitCorpusOperator(StageOperator):
    """Runs `split_corpus`."""

    stage = stage_named("split_corpus")


class GenerateTFRecordsOperator(StageOperator):
    """Runs `generate_tfrecords`."""

    stage = stage_named("generate_tfrecords")


class ShuffleRecordsOperator(StageOperator):
    """Runs `shuffle_records`."""

    stage = stage_named("shuffle_records")


class ValidateRecordsOperator(StageOperator):
    """Runs `validate_records`, and updates the spec's Asset."""

    stage = stage_named("validate_records")
    has_build = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.outlets: list[Any] = [*self.outlets, build_asset(self.spec.name)]

    def _run(self, context: Context, awaited: dict[str, Any] | None, deadline: float | None) -> dict[str, Any]:
        result = super()._run(context, awaited, deadline)
        event = context["outlet_events"][build_asset(self.spec.name)]
        event.extra = {name: result[name] for name in ("build_id", "path", "shards", "is_experiment", "is_latest")}
        return result


class LaunchTrainingOperator(StageOperator):
    """Runs `launch_training`."""

    stage = stage_named("launch_training")
    has_build = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if vertex_job_of(self.spec.training):
            self.operator_extra_links = (*self.operator_extra_links, VertexLink())

    def _run_process(self, request: dict[str, Any]) -> dict[str, Any]:
        """Run the stage, and submit the Vertex AI job that it describes. Its own process cannot use Airflow's hooks."""
        result = super()._run_process(request)
        if "pending" not in result:
            return result
        from pretrain_ops.airflow.vertex import VertexConnection
        from pretrain_ops.runners.vertex.submission import Submission

        runner, submission = self.spec.runner, Submission.model_validate(result["pending"])
        if self._process.is_stopped:
            raise RunError(f"{self.stage.task_id} was stopped. Finished work is kept.")
        jobs = VertexConnection(runner.gcp_conn_id, runner.impersonation_chain, submission.region)
        return {"pending": jobs.start(submission, lambda level, line: self.log.log(level, "%s", line)).model_dump()}


class ExportPredictionsOperator(StageOperator):
    """Runs `export_predictions`, and updates the Asset that a student waits for."""

    stage = stage_named("export_predictions")

    def __init__(self, **kwargs: Any) -> None:
        # A training is skipped when its model exists, and there may still be new rows to predict.
        super().__init__(**{"trigger_rule": "none_failed", **kwargs})
        self.outlets: list[Any] = [*self.outlets, predictions_asset(self.spec.name)]

    def _run(self, context: Context, awaited: dict[str, Any] | None, deadline: float | None) -> dict[str, Any]:
        result = super()._run(context, awaited, deadline)
        context["outlet_events"][predictions_asset(self.spec.name)].extra = result
        return result


def operator_for(stage: Stage) -> type[StageOperator]:
    public = (kind for kind in StageOperator.__subclasses__() if kind.__module__ == __name__)
    return next((kind for kind in public if kind.stage is stage), StageOperator)
