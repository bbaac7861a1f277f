"""The routes of one spec, which Airflow's plugin and `pretrain-ops serve` share. They only read."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response, StreamingResponse

from pretrain_ops.errors import InputError, PretrainOpsError
from pretrain_ops.report import rendering
from pretrain_ops.report.summary import REPORT_NAME
from pretrain_ops.storage import files
from pretrain_ops.store.keys import READ_BYTES
from pretrain_ops.ui import pages
from pretrain_ops.ui.background import Report, StillWorking, result_within
from pretrain_ops.ui.explorer import Explorer, NotFound, find_file
from pretrain_ops.ui.places import Shelf
from pretrain_ops.ui.site import Site
from pretrain_ops.ui.step_page import step_page

SECONDS_FOR_A_VIEW, SECONDS_FOR_A_FILE = 0.8, 3.0

Result = TypeVar("Result")
PageNumber = Annotated[int, Query(ge=1, le=10**12)]
Words = Annotated[str, Query(max_length=2000)]


def new_app(*dependencies: Any) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=dependencies)
    for kind in (PretrainOpsError, OSError, NotFound, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(StillWorking, _ask_again)
    app.add_exception_handler(HTTPException, _refuse)
    return app


def routes_of(find_site: Callable[..., Site], prefix: str = "") -> APIRouter:
    """Return the routes. Names in a request are looked up among the output's own, and are never used as paths."""
    router = APIRouter(prefix=prefix)

    def site_of(request: Request, site: Annotated[Site, Depends(find_site)]) -> Site:
        request.state.site = site
        return site

    the_site = Depends(site_of)

    @router.get("" if prefix else "/")
    def details(site: Site = the_site, page: PageNumber = 1) -> Response:
        return page_response(pages.details(site, page))

    @router.get("/trainings/{name}")
    def step(
        request: Request, name: str, site: Site = the_site, step: PageNumber = 1, page: PageNumber = 1
    ) -> Response:
        return _view(request, lambda _: step_page(site, name, step, page))

    @router.get("/builds/{build_id}/records")
    def records(
        request: Request,
        build_id: str,
        site: Site = the_site,
        split: Words = "train",
        source: Words = "",
        page: PageNumber = 1,
        number: Annotated[int | None, Query(ge=0, le=10**15)] = None,
    ) -> Response:
        return _view(request, lambda _: Explorer(site, build_id).records(split, source, page, number))

    @router.get("/builds/{build_id}/documents")
    def documents(
        request: Request,
        build_id: str,
        site: Site = the_site,
        q: Words = "",
        by: Literal["phrase", "id"] = "phrase",
        page: PageNumber = 1,
    ) -> Response:
        return _view(request, lambda report: Explorer(site, build_id).documents(q, by, page, report))

    @router.get("/builds/{build_id}/dropped")
    def dropped(
        request: Request,
        build_id: str,
        site: Site = the_site,
        stage: Words = "",
        reason: Words = "",
        page: PageNumber = 1,
    ) -> Response:
        return _view(request, lambda _: Explorer(site, build_id).dropped(stage, reason, page))

    @router.get("/builds/{build_id}/compare")
    def compare(
        request: Request, build_id: str, site: Site = the_site, to: Words = "", page: PageNumber = 1
    ) -> Response:
        return _view(request, lambda _: Explorer(site, build_id).compare(to, page))

    @router.get("/{shelf}/{build_id}/report.html")
    def report(request: Request, shelf: Shelf, build_id: str, site: Site = the_site) -> Response:
        content = _wait_for(request, lambda _: files.read_bytes(find_file(site, shelf, build_id, REPORT_NAME)[1]))
        # The stored report links to nothing, since it is also read as a file.
        bar = rendering.fragment("ui/templates/report_bar.html", site=site, shelf=shelf, build_id=build_id)
        # Whoever can write to the output could have put a script there, which this policy keeps from running.
        return HTMLResponse(content.replace(b"<body>", b"<body>" + bar, 1), headers=_headers(rendering.POLICY))

    @router.get("/builds/{build_id}/manifest.json")
    def manifest(request: Request, build_id: str, site: Site = the_site) -> Response:
        _, location = _wait_for(request, lambda _: find_file(site, "builds", build_id, "manifest.json"))
        return StreamingResponse(_blocks(location), media_type="application/json", headers=_headers(rendering.POLICY))

    return router


def page_response(content: bytes, status: int = 200, **headers: str) -> Response:
    return HTMLResponse(content, status, _headers(pages.POLICY) | headers)


def _view(request: Request, make: Callable[[Report], bytes]) -> Response:
    return page_response(_wait_for(request, make, SECONDS_FOR_A_VIEW))


def _wait_for(request: Request, work: Callable[[Report], Result], seconds: float | None = None) -> Result:
    request.state.is_file = seconds is None
    key = request.scope["path"], request.scope["query_string"]
    return result_within(SECONDS_FOR_A_FILE if seconds is None else seconds, request.state.site.name, key, work)


def _ask_again(request: Request, waiting: Exception) -> Response:
    """Return a page that reloads itself. For a file its status is 504, so that no script saves it as the file."""
    content = pages.render("waiting", site=request.state.site, waiting=waiting, is_file=request.state.is_file)
    return page_response(content, 504 if request.state.is_file else 202, Refresh="1")


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        status, message = 422, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    elif isinstance(error, NotFound | InputError):
        status, message = 404, str(error)
    else:
        status, message = 502, f"The server cannot read the output: {error}"
    return page_response(pages.render("fault", site=getattr(request.state, "site", None), message=message), status)


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if "text/html" not in request.headers.get("accept", ""):
        return await http_exception_handler(request, error)
    message = "You may not read this DAG." if error.status_code == 403 else error.detail
    return page_response(pages.render("fault", site=None, message=message), error.status_code)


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
