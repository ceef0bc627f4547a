"""Make the README's picture again: run `make demo`, and then `python -m docs.screenshot`."""

import shutil
import sys
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from mlgate.registry.connection import Registry
from tests.ui.unguarded import client_of

if __name__ == "__main__":
    database = Path(*sys.argv[1:] or ["mlgate-demo"], "mlflow.db").absolute()
    client = client_of(lambda: Registry(f"sqlite:///{database}"), {"monitor_production"})
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 1060, "height": 800})
        page.set_content(client.get("/mlgate/model?name=late-payment").raise_for_status().text)
        charts = page.locator(".history").bounding_box()
        shown = {"x": 0, "y": 0, "width": 1060, "height": charts["y"] + charts["height"] + 4}
        picture = Image.open(BytesIO(page.screenshot(full_page=True, clip=shown)))
    few_colours = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    few_colours.save(Path(__file__).parent / "images" / "model-page.png", optimize=True)
