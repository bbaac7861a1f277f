"""The operators' base class, which starts a stage's process, waits for remote jobs and passes results on by XCom."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, ClassVar, Literal

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from pretrain_ops.airflow.credentials import credentials_for
from pretrain_ops.airflow.links import (
    DataflowLink,
    ManifestLink,
    ReportLink,
    link_to_build,
    link_to_failure,
    link_to_job,
)
from pretrain_ops.airflow.params import apply_params, beyond_the_form
from pretrain_ops.airflow.stage_process import StageProcess
from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.pipeline.experiments import DATA_BLOCKS
from pretrain_ops.pipeline.stage import ModelStage, Stage
from pretrain_ops.pipeline.stages import sources_of
from pretrain_ops.runners.remote.supervision import Pending
from pretrain_ops.runners.remote.watch import Watch
from pretrain_ops.spec import Spec, load_spec
from pretrain_ops.spec.google import GoogleJobSettings
from pretrain_ops.spec.runner import DataflowRunnerSettings
from pretrain_ops.ui.places import Places, public_settings

_LONGEST_LINE = 100

SpecOrPath = Spec | str | os.PathLike[str]


def as_spec(spec: SpecOrPath) -> Spec:
    return spec if isinstance(spec, Spec) else load_spec(spec)


class StageOperator(BaseOperator):
    """Runs a stage. Each input comes from the nearest upstream task that produces it with the same data settings.

    With `use_params`, the run's Params override the recipe's settings, as in the DAGs that `make_dag` gives.
    """

    stage: Stage
    has_build: ClassVar[bool] = False

    def __init__(
        self, *, spec: SpecOrPath, use_params: bool = False, stage: Stage | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.stage = stage or self.stage
        self.spec, self.use_params = as_spec(spec), use_params
        self._process = StageProcess(self.stage.task_id)
        self._watch: Watch | None = None
        if self.stage.uses_runner and isinstance(self.spec.runner, DataflowRunnerSettings):
            self.operator_extra_links = (DataflowLink(),)
        if self.has_build:
            self.operator_extra_links = (*self.operator_extra_links, ReportLink(), ManifestLink())
            self.doc_json = _places_of(self.spec).to_json()

    def execute(self, context: Context) -> dict[str, Any]:
        deadline = time.time() + self.execution_timeout.total_seconds() if self.execution_timeout else None
        return self._run(context, None, deadline)

    def resume(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        """Continue the task once the trigger has seen its remote job end."""
        if event["error"]:
            with self._reporting_errors(context):
                raise (RunError if event["retryable"] else PretrainOpsError)(event["error"])
        return self._run(context, event["awaited"], event["deadline"])

    def on_kill(self) -> None:
        self._process.stop()
        watch, self._watch = self._watch, None
        if watch:
            watch.cancel()

    def _run(self, context: Context, awaited: dict[str, Any] | None, deadline: float | None) -> dict[str, Any]:
        """Run the stage. Its process exits after submitting a remote job, and is started again when that job ends."""
        # `airflow dags test` reuses one operator for every try, so each try resets these.
        self._process, self._watch = StageProcess(self.stage.task_id), None
        with self._reporting_errors(context):
            spec = apply_params(self.spec, context["params"], self.dag.params) if self.use_params else self.spec
            upstream = self._upstream_results(context)
            request = {
                "spec": spec.on_date(_time_of_run(context)).model_dump(mode="json", exclude={"airflow"}),
                "upstream": upstream,
                # A run with overrides is an experiment, which must not replace the spec's own build.
                "is_experiment": spec is not self.spec,
                "is_rerun": context["ti"].try_number > 1,
                "task": [self.dag_id, context["run_id"], self.task_id],
                "labels": {"airflow-dag": self.dag_id, "airflow-run": context["run_id"]},
            }
            for earlier in upstream.values() if isinstance(upstream, dict) else ():
                link_to_build(context, earlier)
            while "pending" in (result := self._run_process(request | {"awaited": awaited})):
                awaited = result["pending"]
                self._wait(context, Pending.model_validate(awaited), deadline)
        if reason := result.get("skipped"):
            raise AirflowSkipException(reason)
        link_to_build(context, result)
        return result

    def _run_process(self, request: dict[str, Any]) -> dict[str, Any]:
        with credentials_for(self.spec) as (variables, is_anonymous):
            return self._process.run(request | {"anonymous": is_anonymous}, self._log_line, variables)

    def _wait(self, context: Context, pending: Pending, deadline: float | None) -> None:
        from pretrain_ops.airflow.trigger import RemoteJobTrigger, watch_through

        runner, job = self.spec.runner, pending.job
        settings = runner if self.stage.uses_runner else self.spec.training
        assert isinstance(settings, GoogleJobSettings)
        self._watch = watch = watch_through(job, runner.gcp_conn_id, runner.impersonation_chain, self.log)
        link_to_job(context, job)
        if settings.deferrable and not self._process.is_stopped:
            trigger = RemoteJobTrigger(
                pending.model_dump(), runner.gcp_conn_id, runner.impersonation_chain, settings.poll_seconds, deadline
            )
            self.defer(trigger=trigger, method_name="resume")
        try:
            while not self._process.is_stopped and not watch.has_ended():
                next_poll = time.monotonic() + settings.poll_seconds
                while not self._process.is_stopped and time.monotonic() < next_poll:
                    time.sleep(min(0.2, settings.poll_seconds))
        except KeyboardInterrupt:
            self.on_kill()
            raise
        if self._process.is_stopped:
            self.on_kill()  # The kill may have come before the job was known here.
            raise RunError(f"{self.stage.task_id} was stopped. Finished work is kept.")
        self._watch = None

    @contextmanager
    def _reporting_errors(self, context: Context) -> Iterator[None]:
        try:
            yield
        except PretrainOpsError as error:
            if self.use_params and any(
                context["params"].get(name) != value for name, value in self.dag.params.dump().items()
            ):
                error.args = (f"{error}{beyond_the_form(self.spec, str(error))}",)
            for line in _short_lines(str(error)):
                self.log.error("%s", line)
            link_to_failure(context, error)
            if error.retryable:
                raise
            raise AirflowFailException(str(error)) from None

    def _log_line(self, line: str) -> None:
        if line.startswith("warning: "):
            self.log.warning("%s", line.removeprefix("warning: "))
        else:
            self.log.info("%s", line)

    def _upstream_results(self, context: Context) -> dict[str, Any] | Literal["last"]:
        """Return the XComs that the stage works on, by the task ids of the stages that gave them."""
        results = {}
        for source in sources_of(self.stage, self.spec).values():
            task = self._find_task(source)
            if task is None and isinstance(self.stage, ModelStage):
                self.log.info("No upstream task validates this spec's records, so this task uses the latest build.")
            elif task is None:
                raise InputError(
                    f"{self.task_id} works on the result of {source.task_id}, but no task upstream of it runs that "
                    "stage on the same corpus, tokenizer, recipe and output. Add one to the DAG."
                )
            elif result := context["ti"].xcom_pull(task_ids=task.task_id):
                results[source.task_id] = result
            # Only `airflow tasks test` sets this. In a real run, the last result may be another run's.
            elif os.environ.get("AIRFLOW_TEST_MODE"):
                return "last"
            else:
                raise InputError(
                    f"{task.task_id} has left no result in this run: it failed, was skipped or marked as a success, "
                    f"or has do_xcom_push off. Clear {task.task_id} to run it; finished shards are kept."
                )
        return results

    def _find_task(self, source: Stage) -> "StageOperator | None":
        tasks = self.upstream_list
        while tasks:
            for task in tasks:
                if isinstance(task, StageOperator) and task.stage == source and _same_data(task.spec, self.spec):
                    return task
            tasks = list({each.task_id: each for task in tasks for each in task.upstream_list}.values())
        return None


def _places_of(spec: Spec) -> Places:
    settings = public_settings("recipe", spec.recipe.model_dump(mode="json"))
    settings |= public_settings("training", spec.training.shown_settings() if spec.training else {})
    return Places(spec.output, spec.training.model_dir if spec.training else None, tuple(settings.items()))


def _short_lines(message: str) -> Iterator[str]:
    """Split long lines into sentences, since Airflow's log does not wrap and the fix would be off the screen."""
    for line in message.splitlines():
        yield from re.split(r"(?<=[.?]) (?=[A-Z`])", line) if len(line) > _LONGEST_LINE else [line]


def _time_of_run(context: Context) -> datetime:
    """Return the run's logical date. A run triggered by hand or by an Asset has none, and uses its trigger's time."""
    return context["dag_run"].logical_date or context["dag_run"].run_after


def _same_data(one: Spec, other: Spec) -> bool:
    return all(getattr(one, block) == getattr(other, block) for block in (*DATA_BLOCKS, "output"))
