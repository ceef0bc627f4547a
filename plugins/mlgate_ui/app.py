"""The routes. Airflow does not guard a plugin's, so the app itself demands a login for each."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlencode

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from fastapi import Depends, FastAPI, Form, Path, Query, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from mlgate.errors import MissingError, MlgateError, UnreachableError, UsageError
from mlgate.options import parse_duration
from mlgate.registry.actor import Actor
from mlgate.workflows.histories import LATEST
from mlgate.workflows.monitoring.acknowledging import acknowledge
from mlgate_ui.reader import HiddenError, Reader
from mlgate_ui.site import Site

app = FastAPI(dependencies=[Depends(get_user)], openapi_url=None)


def _site(request: Request) -> Site:
    return Site(request)


def _reader(user: GetUserDep) -> Reader:
    allowed = partial(get_auth_manager().get_authorized_dag_ids, user=user)
    return Reader(allowed(), editable=partial(allowed, method="PUT"))


Here = Annotated[Site, Depends(_site)]
Reading = Annotated[Reader, Depends(_reader)]
Last = Annotated[int, Query(ge=1)]


@app.get("/")
def models(site: Here, reader: Reading) -> HTMLResponse:
    return site.page("models.html", models=reader.models(), trail=site.trail(home=False))


@app.get("/model")
def model(site: Here, reader: Reading, name: str, timeline: str | None = None, last: Last = LATEST) -> HTMLResponse:
    view = reader.model(name)
    histories = reader.histories(view.status, site.report_url, last)
    return site.page("model.html", model=view, histories=histories, timeline=histories.choose(timeline))


@app.get("/column")
def column(
    site: Here, reader: Reading, name: str, column: str, timeline: str = "main", last: Last = LATEST
) -> HTMLResponse:
    histories = reader.histories(reader.status(name), site.report_url, last)
    if (history := histories.of(timeline)) is None:
        raise HiddenError
    about = {"column": column, "timeline": timeline, "trail": site.trail(name)}
    return site.page("column.html", histories=histories, history=history, **about)


@app.post("/acknowledge")
def answer_alert(
    site: Here,
    reader: Reading,
    user: GetUserDep,
    name: Annotated[str, Form()],
    timeline: Annotated[str, Form()],
    key: Annotated[str, Form()],
    shown: Annotated[str, Form()],
    answer: Annotated[Literal["1d", "7d", "30d", "accept"], Form()],
    reason: Annotated[str, Form()] = "",
) -> Response:
    """The only route that writes."""

    def refuse(status: int, why: str) -> Response:
        return site.page("fault.html", status, word="Not acknowledged", reason=why, trail=site.trail(name))

    if not site.sent_the_request:
        return refuse(403, "The request did not come from this page.")
    status = reader.status(name)
    alert = next((each for each in status.alerts if (each.timeline, each.problem.key) == (timeline, key)), None)
    if alert is None:
        return refuse(404, "There is no such open alert. It may have been resolved since the page was drawn.")
    if not reader.may_acknowledge(status, alert):
        return refuse(403, "That takes the right to edit the DAG that raised the alert.")
    try:
        acknowledge(
            reader.registry,
            name,
            key,
            reason=reason,
            lasting=None if answer == "accept" else parse_duration(answer),
            accept=answer == "accept",
            timeline=timeline,
            shown=shown,
            actor=Actor(user=user.get_name(), authenticated=True),
        )
    except UsageError as mistake:
        return refuse(400, str(mistake))
    return RedirectResponse(site.url("model", name=name), 303)


@app.get("/card")
def card(site: Here, reader: Reading, name: str, version: int, download: bool = False) -> HTMLResponse:
    evidence = reader.card(name, version)
    if not download:
        return site.page("evidence.html", trail=site.trail(name), **evidence.page_context(site.report_url))
    saved = site.page("card.html", trail=None, **evidence.page_context())
    saved.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''card-{quote(name, safe='')}-v{version}.html"
    return saved


@app.get("/reports/{run_id}")
def report(site: Here, reader: Reading, run_id: Annotated[str, Path(pattern="^[0-9a-f]{32}$")]) -> HTMLResponse:
    found, stored, history = reader.report(run_id, site.report_url)
    trail = site.trail(stored.model)
    context: dict[str, Any] = {"report": found, "history": history, "actor": stored.actor, "stored": stored}
    return site.page("recorded.html", trail=trail, report_url=site.report_url, **context)


@app.get("/task-report")
def task_report(
    site: Here, reader: Reading, dag_id: str, run_id: str, task_id: str, map_index: int = -1
) -> HTMLResponse:
    task = Actor(dag_id=dag_id, run_id=run_id, task_id=task_id, map_index=map_index)
    return site.page("recorded.html", report=reader.task_report(task), history=None, actor=task, stored=None)


@app.exception_handler(HTTPException)
async def send_a_browser_to_log_in(request: Request, refusal: HTTPException) -> Response:
    if refusal.status_code in (404, 405):
        return say_address_is_wrong(request, refusal)
    if refusal.status_code not in (401, 403) or "text/html" not in request.headers.get("accept", ""):
        return await http_exception_handler(request, refusal)
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else Site(request).url()
    return RedirectResponse(f"{get_auth_manager().get_url_login()}?{urlencode({'next': wanted})}", 303)


@app.exception_handler(RequestValidationError)
def say_address_is_wrong(request: Request, error: Exception) -> Response:
    reason = "There is no page at this address. If it came in a message, part of the link may have been cut off."
    return Site(request).page("fault.html", 404, word="Not found", reason=reason)


@app.exception_handler(HiddenError)
@app.exception_handler(MissingError)
def say_not_found(request: Request, error: Exception) -> Response:
    reason = "There is no such record, or it belongs to a DAG that you may not read."
    return Site(request).page("fault.html", 404, word="Not found", reason=reason)


@app.exception_handler(MlgateError)
def say_what_is_wrong(request: Request, error: MlgateError) -> Response:
    word = "MLflow is down" if isinstance(error, UnreachableError) else "Cannot be shown"
    return Site(request).page("fault.html", 503, word=word, reason=str(error))
