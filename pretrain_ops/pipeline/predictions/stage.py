"""The `export_predictions` stage."""

from typing import Any

from pretrain_ops.pipeline.stage import ModelStage, Run
from pretrain_ops.retention.ownership import OwnedFolder
from pretrain_ops.spec import Spec
from pretrain_ops.store.output import Build
from pretrain_ops.store.pins import read_hold


class ExportPredictions(ModelStage):
    """Writes the classifier's predictions for a student, unless the model and the rows are unchanged."""

    task_id = "export_predictions"
    stores = (OwnedFolder("store/exports", ["{key}"], is_written_during_gc=True),)

    def is_needed(self, spec: Spec) -> bool:
        return spec.is_teacher

    def run(self, run: Run, build: Build | None) -> dict[str, Any]:
        from pretrain_ops.pipeline.predictions.export_predictions import export_predictions
        from pretrain_ops.pipeline.train.training_runs import TrainingRun

        if run.is_experiment:
            return {"skipped": "This run is an experiment, so the spec's own predictions stay as they are."}
        if hold := read_hold(run.output):
            return {"skipped": f"{hold} The predictions stay as they are."}
        spec, is_replaced = run.spec, build != run.output.latest()
        if spec.training and build and is_replaced and not TrainingRun(spec, spec.training, build).has_ended():
            reason = f"A later build has replaced {build.id}, which has no model."
            return {"skipped": f"{reason} The later build's run exports the predictions."}
        return export_predictions(spec, build).model_dump()


STAGE = ExportPredictions()
