"""Serves the page on loopback, to whoever has its address and to no other site.

Every request must carry the secret path, name this very host (against DNS rebinding), and not come from another
origin. The page has no script, and cannot be framed.
"""

from __future__ import annotations

import os
import secrets
import socket
import threading
from collections.abc import Mapping
from urllib.parse import parse_qsl

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import request_response

from mlgate.errors import CheckError, MlgateError, UsageError
from mlgate.inspection.editor import RowEditor
from mlgate.report import explanation_charts
from mlgate.report.html import CONTENT_POLICY, templates
from mlgate.workflows.explain import name_row

_HOST = "127.0.0.1"
_MAX_FORM_BYTES = 5_000_000
_CELL = "cell:"
_PAGE_POLICY = CONTENT_POLICY.replace("form-action 'none'", "form-action 'self'")
_HEADERS = {
    "Content-Security-Policy": f"{_PAGE_POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class InspectServer(uvicorn.Server):
    def __init__(self, editor: RowEditor, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((_HOST, port))
        except OSError as error:
            raise UsageError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}.") from None
        self._host, self._secret_path = f"{_HOST}:{self._socket.getsockname()[1]}", f"/{secrets.token_urlsafe(24)}/"
        self.url = f"http://{self._host}{self._secret_path}"
        self._editor, self._lock = editor, threading.Lock()
        # Nothing is logged: addresses hold the secret and ids, and a traceback could quote a row.
        app = request_response(self._answer)
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", log_config=None, log_level="critical"))

    def serve_forever(self) -> None:
        self.run([self._socket])

    async def _answer(self, request: Request) -> Response:
        if not self._is_allowed(request):
            return PlainTextResponse("Paste the address that mlgate inspect printed into the address bar.", 403)
        is_post, length = request.method == "POST", request.headers.get("Content-Length", "")
        if is_post and not (length.isdecimal() and int(length) <= _MAX_FORM_BYTES):
            return PlainTextResponse(f"A form may hold {_MAX_FORM_BYTES:,} bytes.", 413)
        # Starlette's own parser stops at 1,000 fields, and a row may have more.
        sent = await request.body() if is_post else request.scope["query_string"]
        form = dict(parse_qsl(sent.decode(errors="replace"), keep_blank_values=True))
        try:
            return HTMLResponse(await run_in_threadpool(self._page, form, may_save=is_post), headers=_HEADERS)
        except Exception as error:
            return PlainTextResponse(f"An unexpected {type(error).__name__} stopped this.", 500)

    def _is_allowed(self, request: Request) -> bool:
        own, headers = self._host, request.headers
        return (
            secrets.compare_digest(request.scope["raw_path"], self._secret_path.encode())
            and headers.get("Host") == own
            and headers.get("Origin", f"http://{own}") == f"http://{own}"
            and headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        )

    def _page(self, form: Mapping[str, str], *, may_save: bool) -> str:
        editor, position, opinions, notice, fault = self._editor, None, [], None, None
        typed = {
            key.removeprefix(_CELL): text.replace("\r\n", "\n") for key, text in form.items() if key.startswith(_CELL)
        }
        with self._lock:  # Neither a model nor the file can be shared between threads.
            try:
                position = (
                    editor.find(form["find"].strip()) if "find" in form else editor.position(form.get("row", "0"))
                )
                row = editor.edited(position, typed)
                opinions = editor.opinions(position, row)
                if may_save and "save" in form:
                    notice = editor.save(row, form.get("answer", ""))
            except (MlgateError, CheckError) as error:
                fault = str(error)
        return (
            templates("mlgate.inspection")
            .get_template("inspect.html")
            .render(
                content_policy=_PAGE_POLICY,
                draw=explanation_charts,
                editor=editor,
                position=position,
                name="No such row" if position is None else name_row(editor.trial, position),
                wanted=form.get("find", "") if position is None else "",
                typed=typed,
                answer=form.get("answer", ""),
                opinions=opinions,
                notice=notice,
                fault=fault,
            )
        )
