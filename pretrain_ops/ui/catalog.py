"""What Airflow's database knows of our DAGs."""

from collections.abc import Collection, Iterator

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from pretrain_ops._compat.airflow_server import (
    DagModel,
    DagRun,
    DagTag,
    SerializedDagModel,
    TaskInstance,
    XComModel,
    create_session,
)
from pretrain_ops.distribution import NAME
from pretrain_ops.store.status import TaskName
from pretrain_ops.ui.addresses import ERROR_KEY, address, airflow_address
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.site import FailedTask, Site

MOST_FAILURES = 5


def tagged_dags(among: Collection[str]) -> list[Site]:
    query = select(DagModel.dag_id).join(DagTag).where(DagTag.name == NAME, ~DagModel.is_stale)
    with create_session(scoped=False) as session:
        dag_ids = sorted(dag_id for dag_id in session.scalars(query) if dag_id in among)
    return list(filter(None, map(find_dag, dag_ids)))


def find_dag(dag_id: str) -> Site | None:
    running = select(TaskInstance.run_id, TaskInstance.task_id).where(
        TaskInstance.dag_id == dag_id, TaskInstance.state.in_(["running", "deferred"])
    )
    with create_session(scoped=False) as session:
        if not (stored := SerializedDagModel.get(dag_id, session=session)):
            return None
        dag = stored.dag
        if not (places := list(dict.fromkeys(filter(None, (Places.from_json(task.doc_json) for task in dag.tasks))))):
            return None
        return Site(
            name=dag_id,
            root=address("dags", dag_id),
            places=places,
            description=dag.description or "",
            home_address=address(),
            dag_address=airflow_address("dags", dag_id),
            running=sorted(TaskName(dag_id, *each) for each in session.execute(running)),
            failures=list(_failures(session, dag_id)),
        )


def _failures(session: Session, dag_id: str) -> Iterator[FailedTask]:
    """Yield the failed tasks of the run that ended last, and those of runs that are still going."""
    runs = select(DagRun.run_id).where(DagRun.dag_id == dag_id)
    ended = runs.where(DagRun.state.in_(["success", "failed"]), DagRun.end_date.is_not(None))
    last_run = session.scalar(ended.order_by(DagRun.end_date.desc()).limit(1))
    failed = select(TaskInstance.run_id, TaskInstance.task_id, TaskInstance.state, TaskInstance.end_date).where(
        TaskInstance.dag_id == dag_id,
        TaskInstance.state.in_(["failed", "up_for_retry"]),
        or_(TaskInstance.run_id == last_run, TaskInstance.run_id.in_(runs.where(DagRun.state == "running"))),
    )
    for run_id, task_id, state, end in session.execute(failed.order_by(TaskInstance.end_date).limit(MOST_FAILURES)):
        message = select(XComModel.value).filter_by(dag_id=dag_id, run_id=run_id, task_id=task_id, key=ERROR_KEY)
        yield FailedTask(
            task_id=task_id,
            ended=end.isoformat() if end else None,
            error=_text(session.scalar(message)),
            will_retry=state == "up_for_retry",
            is_of_last_run=run_id == last_run,
            log_address=airflow_address("dags", dag_id, "runs", run_id, "tasks", task_id),
        )


def _text(xcom: object) -> str | None:
    """Return the error's message, or None if a custom XCom backend stored a reference in its place."""
    return xcom.get("message") if isinstance(xcom, dict) else None
