"""One build at a time, in a DAG whose runs overlap because a training keeps each open for days.

Airflow limits runs and single tasks, but not a stretch of tasks. So the first task, which runs once at a time, lets a
run in only when no other is between it and the end of `validate_records`.
"""

import logging
import os
from datetime import UTC, datetime, timedelta

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowRescheduleException

from pretrain_ops.pipeline.stage import BuildStage
from pretrain_ops.pipeline.stages import STAGES

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 30
_FIRST, *_, _LAST = (stage.task_id for stage in STAGES if isinstance(stage, BuildStage))
_ENDED = ("success", "failed", "upstream_failed", "skipped", "removed")


def wait_for_turn(context: Context) -> None:
    """Waiting holds no worker, which the other build may need, and uses up no try."""
    task = context["ti"]
    # No scheduler need be there to end the other run. These commands ignore `max_active_runs` too.
    if context["dag_run"].triggering_user_name == "dag_test" or os.environ.get("AIRFLOW_TEST_MODE"):
        return
    for run_id, states in task.get_task_states(task.dag_id, task_ids=[_FIRST, _LAST]).items():
        is_building = states.get(_FIRST) == "success" and states.get(_LAST, "removed") not in _ENDED
        if is_building and task.get_dagrun_state(task.dag_id, run_id) in ("queued", "running"):
            logger.info("The run %s is building. This one starts when that has validated its records.", run_id)
            next_look = datetime.now(UTC) + timedelta(seconds=SECONDS_BETWEEN_LOOKS)
            raise AirflowRescheduleException(next_look)  # type: ignore[no-untyped-call]
