"""What Airflow's database knows of our DAGs."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select

from pretrain_ops._compat.airflow_server import DagModel, DagTag, SerializedDagModel, TaskInstance, create_session
from pretrain_ops.distribution import NAME
from pretrain_ops.ui.places import Places


class Dag(NamedTuple):
    dag_id: str
    description: str
    places: list[Places]
    running_tasks: list[str]


def tagged_dags(among: Collection[str]) -> list[Dag]:
    query = select(DagModel.dag_id).join(DagTag).where(DagTag.name == NAME, ~DagModel.is_stale)
    with create_session(scoped=False) as session:
        dag_ids = sorted(dag_id for dag_id in session.scalars(query) if dag_id in among)
    return list(filter(None, map(find_dag, dag_ids)))


def find_dag(dag_id: str) -> Dag | None:
    running = select(TaskInstance.task_id).where(
        TaskInstance.dag_id == dag_id, TaskInstance.state.in_(["running", "deferred"])
    )
    with create_session(scoped=False) as session:
        if not (stored := SerializedDagModel.get(dag_id, session=session)):
            return None
        dag = stored.dag
        places = list(dict.fromkeys(filter(None, (Places.from_json(task.doc_json) for task in dag.tasks))))
        return Dag(dag_id, dag.description or "", places, sorted(set(session.scalars(running)))) if places else None
