"""The `launch_training` stage."""

import dataclasses
from typing import Any

from pretrain_ops.pipeline.stage import ModelStage, Run
from pretrain_ops.retention.ownership import OwnedFolder
from pretrain_ops.spec import Spec
from pretrain_ops.store.output import Build
from pretrain_ops.store.pins import read_hold


class Train(ModelStage):
    """Trains on this run's build, unless its model already exists. A retry resumes from the last checkpoint."""

    task_id = "launch_training"
    stores = (OwnedFolder("store/trainings", ["{name}"], is_written_during_gc=True),)

    def is_needed(self, spec: Spec) -> bool:
        return spec.training is not None

    def run(self, run: Run, build: Build | None) -> dict[str, Any]:
        from pretrain_ops.pipeline.train.launch_training import launch_training
        from pretrain_ops.pipeline.train.training_runs import TrainingRun

        if run.spec.training and build:
            training = TrainingRun(run.spec, run.spec.training, build, run.is_experiment)
            if reason := _hold_reason(run) or training.reason_to_skip(bool(run.task and run.task.is_retry)):
                training.release_build()
                return {"skipped": reason}
        return dataclasses.asdict(launch_training(run.spec, build, is_experiment=run.is_experiment))


def _hold_reason(run: Run) -> str | None:
    """Return why a rollback's hold skips this training. An experiment, or a remote job that has run, is exempt."""
    from pretrain_ops.runners.remote.supervision import supervisor

    hold, task = read_hold(run.output), supervisor.get()
    return f"{hold} Nothing is trained." if hold and not run.is_experiment and not (task and task.awaited) else None


STAGE = Train()
