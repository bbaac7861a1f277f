"""Allow one build at a time in a DAG whose runs overlap, as they do when a training keeps a run open for days.

Airflow can limit concurrent runs and single tasks, but not a sequence of tasks. So the first task, which is limited to
one instance, waits while another run has passed it and has not yet finished `validate_records`.
"""

import logging
import os
from datetime import UTC, datetime, timedelta

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowRescheduleException

from pretrain_ops.pipeline.stage import BuildStage
from pretrain_ops.pipeline.stages import STAGES

logger = logging.getLogger(__name__)

POLL_SECONDS = 30
_FIRST, *_, _LAST = (stage.task_id for stage in STAGES if isinstance(stage, BuildStage))
_ENDED = ("success", "failed", "upstream_failed", "skipped", "removed")


def wait_for_turn(context: Context) -> None:
    """Reschedule the task while another run is building. That frees the worker, and does not count as a try."""
    task = context["ti"]
    # The test commands may have no scheduler to finish the other run. They ignore `max_active_runs` too.
    if context["dag_run"].triggering_user_name == "dag_test" or os.environ.get("AIRFLOW_TEST_MODE"):
        return
    for run_id, states in task.get_task_states(task.dag_id, task_ids=[_FIRST, _LAST]).items():
        is_building = states.get(_FIRST) == "success" and states.get(_LAST, "removed") not in _ENDED
        if is_building and task.get_dagrun_state(task.dag_id, run_id) in ("queued", "running"):
            logger.info("The run %s is building. This run starts once that build is validated.", run_id)
            next_look = datetime.now(UTC) + timedelta(seconds=POLL_SECONDS)
            raise AirflowRescheduleException(next_look)  # type: ignore[no-untyped-call]
