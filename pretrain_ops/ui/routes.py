"""The plugin's routes. Airflow leaves a plugin's routes open to anyone, so these check the login themselves."""

from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import RedirectResponse, Response

from pretrain_ops._compat.airflow_server import (
    GetUserDep,
    get_auth_manager,
    requires_access_dag,
    requires_authenticated,
)
from pretrain_ops.ui import catalog, pages
from pretrain_ops.ui.addresses import airflow_address
from pretrain_ops.ui.site import Site
from pretrain_ops.ui.site_routes import new_app, page_response, routes_of


def _site(dag_id: str) -> Site:
    if site := catalog.find_dag(dag_id):
        return site
    raise HTTPException(404, "There is no DAG with that id, or it has no pretrain-ops task.")


app = new_app(Depends(requires_authenticated()))
app.include_router(routes_of(_site, "/dags/{dag_id}"), dependencies=[Depends(requires_access_dag(method="GET"))])


@app.get("/")
def overview(user: GetUserDep) -> Response:
    sites = catalog.tagged_dags(among=get_auth_manager().get_authorized_dag_ids(user=user))
    return page_response(pages.overview(sites))


@app.exception_handler(401)
async def log_in(request: Request, error: HTTPException) -> Response:
    """Send a browser to the login, which brings it back here. Any other client gets the status."""
    if "text/html" not in request.headers.get("accept", ""):
        return await http_exception_handler(request, error)
    here = request.url.path + "?" * bool(request.url.query) + request.url.query
    return RedirectResponse(f"{airflow_address('api', 'v2', 'auth', 'login')}?{urlencode({'next': here})}", 303)
