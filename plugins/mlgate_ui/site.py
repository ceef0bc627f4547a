"""The pages' addresses and headers, and whether a request comes from one of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from airflow.configuration import conf
from fastapi import Request
from fastapi.responses import HTMLResponse

from mlgate.phrases import ago
from mlgate.registry.actor import Actor
from mlgate.report.html import CONTENT_POLICY, templates
from mlgate_ui import MOUNT

_CONTENT_POLICY = CONTENT_POLICY.replace("form-action 'none'", "form-action 'self'")
_HEADERS = {
    "Content-Security-Policy": f"{_CONTENT_POLICY}; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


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

    @property
    def sent_the_request(self) -> bool:
        """A browser adds the login to a form that any site submits, but says where it came from, and no page can lie.

        Over plain HTTP it says only the origin. Behind a proxy, that may match `base_url` and not the host.
        """
        headers = self.request.headers
        if source := headers.get("sec-fetch-site"):
            return source == "same-origin"
        own = {headers.get("host"), urlsplit(conf.get("api", "base_url", fallback="")).netloc} - {"", None}
        return headers.get("origin", "").partition("://")[2] in own

    def url(self, path: str = "", **query: object) -> str:
        return f"{self.airflow}{MOUNT}/{path}{'?' if query else ''}{urlencode(query)}"

    def report_url(self, run_id: str) -> str:
        return self.url(f"reports/{quote(run_id, safe='')}")

    def run_url(self, actor: Actor) -> str:
        return f"{self.airflow}/dags/{quote(actor.dag_id or '', safe='')}/runs/{quote(actor.run_id or '', safe='')}"

    def trail(self, model: str | None = None, *, home: bool = True) -> list[tuple[str, str]]:
        steps = [
            ("Airflow", f"{self.airflow}/") if self.stands_alone else None,
            ("Models", self.url()) if home else None,
            (model, self.url("model", name=model)) if model else None,
        ]
        return list(filter(None, steps))

    def page(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        context = {"site": self, "trail": self.trail(), "content_policy": _CONTENT_POLICY, "ago": ago, **context}
        return HTMLResponse(templates("mlgate_ui").get_template(template).render(context), status, _HEADERS)
