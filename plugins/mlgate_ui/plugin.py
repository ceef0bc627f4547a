"""What Airflow finds through the entry point. Every one of its processes imports this, so it loads nothing."""

from typing import Any
from urllib.parse import quote

from airflow.sdk.plugins_manager import AirflowPlugin

MOUNT = "/mlgate"


async def serve(scope: Any, receive: Any, send: Any) -> None:
    from mlgate_ui.app import app

    await app(scope, receive, send)


def _icon(colour: str) -> str:
    style = f"fill='none' stroke='{colour}' stroke-width='2' stroke-linecap='round' stroke-linejoin='round'"
    shield = "M12 2.5 4 5.5v6c0 5 3.5 8.5 8 10 4.5-1.5 8-5 8-10v-6zM8.5 12l2.5 2.5 4.5-5"
    drawing = f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'><path d='{shield}' {style}/></svg>"
    return f"data:image/svg+xml,{quote(drawing)}"


class MlgatePlugin(AirflowPlugin):
    name = "mlgate"
    fastapi_apps = [{"name": "mlgate", "app": serve, "url_prefix": MOUNT}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Model quality",
            # Relative, so that it also holds where Airflow is served under a path.
            "href": f".{MOUNT}/",
            "url_route": "model-quality",
            "destination": "nav",
            "nav_top_level": True,
            "icon": _icon("#27303f"),
            "icon_dark_mode": _icon("#e6ebf3"),
        }
    ]
