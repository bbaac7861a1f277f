"""What each of Airflow's tasks does: it runs its stage on the stored results of earlier tasks."""

from typing import Any

from pretrain_ops.airflow.task.results import TaskResults, Upstream
from pretrain_ops.pipeline.stage import BuildStage, ModelStage, Run, Task
from pretrain_ops.pipeline.stages import STAGES, sources_of, stage_named
from pretrain_ops.pipeline.validate.published_build import PublishedBuild
from pretrain_ops.retention.collect import tidy_up
from pretrain_ops.runners import check_runner
from pretrain_ops.runners.remote.supervision import supervisor
from pretrain_ops.spec import Spec
from pretrain_ops.store.latest import mend_latest
from pretrain_ops.store.output import Build
from pretrain_ops.store.output_locks import using
from pretrain_ops.store.status import TaskName, showing_status


def run_task(
    task_id: str,
    spec: Spec,
    upstream: Upstream,
    is_experiment: bool = False,
    is_rerun: bool = False,
    name: TaskName | None = None,
) -> dict[str, Any]:
    """Run one stage, and return the task's XCom."""
    check_runner(spec)
    if spec.training:
        from pretrain_ops.training import check_training  # The trainers take a while to import.

        check_training(spec, is_experiment)
    stage, parent = stage_named(task_id), supervisor.get()
    task = Task(labels=parent.labels if parent else None, is_in_dag_run=upstream != "last", is_retry=is_rerun)
    run = Run(spec, is_experiment, validates_early=True, task=task)
    if isinstance(stage, ModelStage):
        return _run_model_stage(stage, run, upstream, name)
    assert isinstance(stage, BuildStage)
    return _run_build_stage(stage, run, upstream, name)


def _run_build_stage(stage: BuildStage[Any], run: Run, upstream: Upstream, name: TaskName | None) -> dict[str, Any]:
    with using(run.output), showing_status(run.output, "build", name):
        _add_inputs(stage, run, upstream)
        result = stage.run(run)
        reference = TaskResults(run.spec).store(stage, result, run.corpus_read_at)
    if isinstance(result, PublishedBuild):
        tidy_up(run.spec, STAGES, result.build_id, is_experiment=run.is_experiment)
    return reference.model_dump() | stage.summary(run, result)


def _run_model_stage(stage: ModelStage, run: Run, upstream: Upstream, name: TaskName | None) -> dict[str, Any]:
    if upstream:
        _add_inputs(stage, run, upstream)
    build = Build(run.take("build", PublishedBuild).path) if upstream else mend_latest(run.output)
    with showing_status(run.output, "training", name):
        return stage.run(run, build)


def _add_inputs(stage: BuildStage[Any] | ModelStage, run: Run, upstream: Upstream) -> None:
    stored = TaskResults(run.spec)
    for name, source in sources_of(stage, run.spec).items():
        reference = stored.newest(source) if upstream == "last" else upstream[source.task_id]
        run.results[name] = stored.locate(source, reference)
        run.corpus_read_at = run.corpus_read_at or reference.corpus_read_at
