"""The routes. Airflow does not guard a plugin's, so the app itself demands a login for each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from fastapi import Depends, FastAPI, HTTPException, Path, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from mlgate.errors import MissingError, MlgateError, UnreachableError
from mlgate.registry.actor import Actor
from mlgate.registry.timeline import MAX_WINDOWS, trends
from mlgate.report.html import CONTENT_POLICY, templates
from mlgate_ui import MOUNT
from mlgate_ui.reader import HiddenError, Reader

_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}

app = FastAPI(dependencies=[Depends(get_user)], openapi_url=None)


@dataclass
class Site:
    """The pages' addresses, wherever Airflow is mounted."""

    request: Request

    @property
    def airflow(self) -> str:
        return str(self.request.scope["root_path"]).removesuffix(MOUNT)

    @property
    def stands_alone(self) -> bool:
        """Within Airflow's frame, a link to Airflow would open it inside itself."""
        return self.request.headers.get("sec-fetch-dest") == "document"

    def url(self, path: str = "", **query: object) -> str:
        return f"{self.airflow}{MOUNT}/{path}{'?' if query else ''}{urlencode(query)}"

    def report_url(self, run_id: str) -> str:
        return self.url(f"reports/{quote(run_id, safe='')}")

    def run_url(self, actor: Actor) -> str:
        return f"{self.airflow}/dags/{quote(actor.dag_id or '', safe='')}/runs/{quote(actor.run_id or '', safe='')}"

    def trail(self, model: str | None = None, *, home: bool = True) -> list[tuple[str, str]]:
        steps = [
            ("Airflow", f"{self.airflow}/") if self.stands_alone else None,
            ("Model quality", self.url()) if home else None,
            (model, self.url("model", name=model)) if model else None,
        ]
        return list(filter(None, steps))

    def page(self, template: str, status: int = 200, **context: Any) -> HTMLResponse:
        context = {"site": self, "trail": self.trail(), **context}
        return HTMLResponse(templates("mlgate_ui").get_template(template).render(context), status, _HEADERS)


def _site(request: Request) -> Site:
    return Site(request)


def _reader(user: GetUserDep) -> Reader:
    return Reader(get_auth_manager().get_authorized_dag_ids(user=user))


Here = Annotated[Site, Depends(_site)]
Reading = Annotated[Reader, Depends(_reader)]


@app.get("/")
def models(site: Here, reader: Reading) -> HTMLResponse:
    return site.page("models.html", models=reader.models(), trail=site.trail(home=False))


@app.get("/model")
def model(site: Here, reader: Reading, name: str) -> HTMLResponse:
    view = reader.model(name)
    return site.page("model.html", model=view, trends=trends(view.windows, site.report_url), max_windows=MAX_WINDOWS)


@app.get("/card")
def card(site: Here, reader: Reading, name: str, version: int) -> HTMLResponse:
    return site.page("card.html", trail=site.trail(name), **reader.card(name, version).page_context(site.report_url))


@app.get("/reports/{run_id}")
def report(site: Here, reader: Reading, run_id: Annotated[str, Path(pattern="^[0-9a-f]{32}$")]) -> HTMLResponse:
    found, stored, windows = reader.report(run_id)
    trend = next(iter(trends(windows, site.report_url).values()), None)
    trail = site.trail(stored.model)
    return site.page("recorded.html", trail=trail, report=found, trend=trend, actor=stored.actor, time=stored.time)


@app.get("/task-report")
def task_report(
    site: Here, reader: Reading, dag_id: str, run_id: str, task_id: str, map_index: int = -1
) -> HTMLResponse:
    task = Actor(dag_id=dag_id, run_id=run_id, task_id=task_id, map_index=map_index)
    return site.page("recorded.html", report=reader.task_report(task), trend=None, actor=task, time=None)


@app.exception_handler(HTTPException)
async def send_a_browser_to_log_in(request: Request, refusal: HTTPException) -> Response:
    if refusal.status_code not in (401, 403) or "text/html" not in request.headers.get("accept", ""):
        return await http_exception_handler(request, refusal)
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
    return RedirectResponse(f"{get_auth_manager().get_url_login()}?{urlencode({'next': wanted})}")


@app.exception_handler(HiddenError)
@app.exception_handler(MissingError)
def say_not_found(request: Request, error: Exception) -> Response:
    reason = "There is no such record, or it belongs to a DAG that you may not read."
    return Site(request).page("fault.html", 404, word="Not found", reason=reason)


@app.exception_handler(MlgateError)
def say_what_is_wrong(request: Request, error: MlgateError) -> Response:
    word = "MLflow is down" if isinstance(error, UnreachableError) else "Cannot be shown"
    return Site(request).page("fault.html", 503, word=word, reason=str(error))
