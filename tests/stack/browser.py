"""Headless Chromium, which notes each console error and refuses each request that would leave Airflow."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000


@contextmanager
def browser_at(url):
    """A page, and the list of its complaints."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "Chromium is not on PATH."
    complaints = []

    def refuse(route):
        complaints.append(f"outside request: {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error":
            complaints.append(f"{message.text} at {message.location['url']}")

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        context = browser.new_context(base_url=url, locale="en-US")
        context.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        context.route(lambda wanted: not wanted.startswith(f"{url}/"), refuse)
        context.on("console", note)
        context.on("weberror", lambda failure: complaints.append(str(failure.error)))
        yield context.new_page(), complaints


def log_in(page, password):
    page.locator("input[name=username]").fill("admin")
    page.locator("input[name=password]").fill(password)
    page.locator("button[type=submit]").click()
