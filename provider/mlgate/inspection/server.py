"""Serves the page on loopback, to whoever has its address and to no other site.

Every request must carry the secret path, name this very host (against DNS rebinding), and not come from another
origin. The page has no script, and cannot be framed.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from mlgate.errors import CheckError, MlgateError, UsageError
from mlgate.inspection.editor import Desk
from mlgate.report import explanation_charts
from mlgate.report.html import CONTENT_POLICY, templates
from mlgate.workflows.explain import name_row

_HOST = "127.0.0.1"
_MAX_FORM_BYTES = 5_000_000
_CELL = "cell:"
_PAGE_POLICY = CONTENT_POLICY.replace("form-action 'none'", "form-action 'self'")
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": f"{_PAGE_POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class InspectServer(ThreadingHTTPServer):
    def __init__(self, desk: Desk, port: int = 0) -> None:
        try:
            super().__init__((_HOST, port), _Handler)
        except OSError as error:
            raise UsageError(f"Port {port} cannot be used: {error.strerror}.") from None
        self.host, self.secret_path = f"{_HOST}:{self.server_port}", f"/{secrets.token_urlsafe(24)}/"
        self._desk, self._lock = desk, threading.Lock()
        self._saved: dict[frozenset[tuple[str, str]], int] = {}

    @property
    def url(self) -> str:
        return f"http://{self.host}{self.secret_path}"

    def page(self, form: Mapping[str, str], *, may_save: bool) -> str:
        desk, position, opinions, notice, fault = self._desk, 0, [], None, None
        typed = {
            key.removeprefix(_CELL): text.replace("\r\n", "\n") for key, text in form.items() if key.startswith(_CELL)
        }
        with self._lock:  # Neither a model nor the file can be shared between threads.
            try:
                position = desk.find(form["find"].strip()) if "find" in form else desk.position(form.get("row", "0"))
                row = desk.edited(position, typed)
                opinions = desk.opinions(position, row)
                if may_save and "save" in form:
                    # A page that is reloaded sends the very same form again.
                    if (sent := frozenset(form.items())) not in self._saved:
                        self._saved[sent] = desk.save(row, form.get("answer", ""))
                    notice = f"Saved as case {self._saved[sent]:,} of {desk.file.name}. The next gate run checks it."
            except (MlgateError, CheckError) as error:
                fault = str(error)
        return (
            templates("mlgate.inspection")
            .get_template("inspect.html")
            .render(
                content_policy=_PAGE_POLICY,
                draw=explanation_charts,
                desk=desk,
                position=position,
                name=name_row(desk.trial, position),
                typed=typed,
                answer=form.get("answer", ""),
                opinions=opinions,
                notice=notice,
                fault=fault,
                mark=secrets.token_hex(8),
            )
        )

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up is no news, and a traceback could quote a row."""


class _Handler(BaseHTTPRequestHandler):
    server: InspectServer
    timeout = 60

    def do_GET(self) -> None:
        if self._is_allowed():
            self._answer(urlsplit(self.path).query, may_save=False)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._is_allowed():
            return
        if not length.isdecimal() or int(length) > _MAX_FORM_BYTES:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A form may hold {_MAX_FORM_BYTES:,} bytes")
        else:
            self._answer(self.rfile.read(int(length)).decode(errors="replace"), may_save=True)

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses hold the secret, and ids."""

    def _is_allowed(self) -> bool:
        own, headers = self.server.host, self.headers
        is_allowed = (
            secrets.compare_digest(urlsplit(self.path).path.encode(), self.server.secret_path.encode())
            and headers.get("Host") == own
            and headers.get("Origin", f"http://{own}") == f"http://{own}"
            and headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        )
        if not is_allowed:
            self.send_error(HTTPStatus.FORBIDDEN, "Paste the address that mlgate inspect printed into the address bar")
        return is_allowed

    def _answer(self, form: str, *, may_save: bool) -> None:
        try:
            page = self.server.page(dict(parse_qsl(form, keep_blank_values=True)), may_save=may_save).encode()
        except Exception as error:
            self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, f"An unexpected {type(error).__name__} stopped this")
            return
        self.send_response(HTTPStatus.OK)
        for name, value in {**_HEADERS, "Content-Length": str(len(page))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(page)
