"""Build the DAG of a spec."""

import inspect
import os
import pkgutil
from datetime import timedelta
from pathlib import Path
from typing import Any

import pendulum
from airflow.sdk import DAG, Asset, chain
from airflow.sdk.configuration import conf
from croniter import CroniterError, croniter

from pretrain_ops.airflow.assets import build_asset, predictions_asset
from pretrain_ops.airflow.build_queue import wait_for_turn
from pretrain_ops.airflow.docs import dag_doc
from pretrain_ops.airflow.operators import operator_for
from pretrain_ops.airflow.params import recipe_params
from pretrain_ops.airflow.stage_operator import SpecOrPath, as_spec
from pretrain_ops.distribution import NAME
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.stages import STAGES, check_task_ids, stages_for
from pretrain_ops.recipes.protocols import teacher_export_of
from pretrain_ops.runners.checks import check_output
from pretrain_ops.spec import Spec
from pretrain_ops.spec.scheduling import After, Notifier, TaskSettings
from pretrain_ops.training import check_training

_PRESETS = ("@once", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
# A training can keep its run open for days. Later runs must still start and build their data, and then wait for it.
_RUNS_BEHIND_A_TRAINING = 1000


def make_dag(spec: SpecOrPath) -> DAG:
    """Return the DAG `pretrain_<name>` for a spec or its path, without reading the corpus or the tokenizer."""
    return dag_of(as_spec(spec), origin=spec.name if isinstance(spec, Spec) else str(spec))


def dag_of(spec: Spec, origin: str) -> DAG:
    try:
        return _make_dag(spec)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _make_dag(spec: Spec) -> DAG:
    check_task_ids(spec)
    check_training(spec)
    check_output(spec)
    _check_outside_dags_folder(spec)
    if isinstance(spec.schedule, str) and spec.schedule not in _PRESETS:
        _check_cron(spec.schedule)
    runs_overlap = bool(spec.schedule and spec.training)
    dag = DAG(
        dag_id=f"pretrain_{spec.name}",
        description=f"Builds {spec.recipe.kind} records" + (" and trains on them" if spec.training else ""),
        schedule=[_awaited(spec, spec.schedule)] if isinstance(spec.schedule, After) else spec.schedule,
        # Any day in the past will do, with no catch-up. It also carries the schedule's time zone.
        start_date=pendulum.datetime(2020, 1, 1, tz=spec.airflow.timezone),
        catchup=False,
        max_active_runs=_RUNS_BEHIND_A_TRAINING if runs_overlap else 1,
        params=recipe_params(spec),
        doc_md=dag_doc(spec),
        tags=[NAME, spec.recipe.kind, *spec.airflow.tags],
    )
    on_failure = _failure_callback(spec.airflow.on_failure) if spec.airflow.on_failure else None
    chain(
        *(
            operator_for(stage)(
                dag=dag,
                task_id=stage.task_id,
                stage=stage,
                spec=spec,
                use_params=True,
                max_active_tis_per_dag=1,
                pre_execute=wait_for_turn if runs_overlap and stage is STAGES[0] else None,
                doc_md=stage.__doc__,
                on_failure_callback=on_failure,
                **_task_arguments(spec.airflow.for_task(stage.task_id)),
            )
            for stage in stages_for(spec)
        )
    )
    return dag


def _check_outside_dags_folder(spec: Spec) -> None:
    """Refuse an output in the DAGs folder, which Airflow scans constantly and each deployment may replace."""
    folder, output = Path(conf.get("core", "dags_folder") or "").expanduser().resolve(), Path(spec.output)
    # An output that already has builds there keeps working.
    if output.is_absolute() and output.resolve().is_relative_to(folder) and not (output / "builds").exists():
        outside = os.path.relpath(folder.parent / "out" / spec.name, spec.folder)
        raise InputError(
            f"output: {spec.output} is inside Airflow's DAGs folder, since a path is relative to the spec. "
            f"Write `output: {outside}`, or name any other place outside {folder}."
        )


def _awaited(spec: Spec, schedule: After) -> Asset:
    """Return the Asset that starts this DAG. A student waits for its teacher's predictions, not for its build."""
    task = schedule.task or ("export_predictions" if teacher_export_of(spec.recipe) else "validate_records")
    return (predictions_asset if task == "export_predictions" else build_asset)(schedule.after)


def _check_cron(expression: str) -> None:
    example = '"0 2 * * *" is 02:00 every night.'
    if not croniter.is_valid(expression):
        raise InputError(f"schedule: '{expression}' is not a cron expression. {example}")
    # Airflow accepts 30 February, and fails only when it looks for the next run.
    try:
        croniter(expression).get_next()
        croniter(expression).get_prev()
    except CroniterError as error:
        raise InputError(
            f"schedule: '{expression}' matches no real date, so the DAG would never run. {example}"
        ) from error


def _task_arguments(settings: TaskSettings) -> dict[str, Any]:
    return {
        "retries": settings.retries,
        "retry_delay": timedelta(seconds=settings.retry_delay_seconds),
        "retry_exponential_backoff": settings.retry_backoff,
        "max_retry_delay": timedelta(seconds=max(settings.max_retry_delay_seconds, settings.retry_delay_seconds)),
        "execution_timeout": timedelta(minutes=settings.timeout_minutes) if settings.timeout_minutes else None,
        **settings.model_dump(include={"queue", "pool"}, exclude_none=True),
    }


def _failure_callback(notifier: Notifier) -> Any:
    try:
        target = pkgutil.resolve_name(notifier.use)
        callback = target(**notifier.arguments) if inspect.isclass(target) else target
    except Exception as error:  # The user's own code, which may raise anything.
        raise InputError(f"airflow.on_failure: cannot load {notifier.use}: {type(error).__name__}: {error}") from error
    if not callable(callback) or (notifier.arguments and not inspect.isclass(target)):
        raise InputError(
            f"airflow.on_failure: {notifier.use} must be a function that takes the task's context, "
            "or a notifier class. Only a class takes `arguments`."
        )
    return callback
