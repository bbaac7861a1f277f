"""The plugin's routes. Airflow leaves a plugin's routes open to anyone, so each of these checks for itself."""

from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse

from pretrain_ops._compat.airflow_server import (
    GetUserDep,
    get_auth_manager,
    requires_access_dag,
    requires_authenticated,
)
from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.report.rendering import POLICY
from pretrain_ops.storage import files
from pretrain_ops.store.keys import READ_BYTES
from pretrain_ops.ui import catalog, pages
from pretrain_ops.ui.places import Shelf
from pretrain_ops.ui.reading import BUILD_ID, file_inside

_MEDIA_TYPES = {"report.html": "text/html", "manifest.json": "application/json"}

app = FastAPI(openapi_url=None, dependencies=[Depends(requires_authenticated())])
of_a_dag = APIRouter(prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag(method="GET"))])


@app.get("/")
def overview(user: GetUserDep) -> Response:
    dags = catalog.tagged_dags(among=get_auth_manager().get_authorized_dag_ids(user=user))
    return HTMLResponse(pages.overview(dags), headers=_headers(pages.POLICY))


@of_a_dag.get("")
def details(dag_id: str) -> Response:
    return HTMLResponse(pages.details(_dag(dag_id)), headers=_headers(pages.POLICY))


@of_a_dag.get("/{shelf}/{build_id}/{name}")
def build_file(dag_id: str, shelf: Shelf, build_id: str, name: Literal["report.html", "manifest.json"]) -> Response:
    for places in _dag(dag_id).places if BUILD_ID.fullmatch(build_id) else []:
        if location := file_inside(places.output, shelf, build_id, name):
            # Whoever can write to the output could have put a script there, which this policy keeps from running.
            return StreamingResponse(_blocks(location), media_type=_MEDIA_TYPES[name], headers=_headers(POLICY))
    raise HTTPException(404, "The build has been removed, or the API server does not see this DAG's output folder.")


@app.exception_handler(PretrainOpsError)
@app.exception_handler(OSError)
def unreadable_output(request: Request, error: Exception) -> Response:
    return PlainTextResponse(f"The API server cannot read the output: {error}", 502, _headers(POLICY))


app.include_router(of_a_dag)


def _dag(dag_id: str) -> catalog.Dag:
    if dag := catalog.find_dag(dag_id):
        return dag
    raise HTTPException(404, "No DAG of that id has a task of pretrain-ops.")


def _blocks(location: str) -> Iterator[bytes]:
    with files.open_to_read(location) as file:
        while block := file.read(READ_BYTES):
            yield block


def _headers(policy: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'self'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
