"""What Airflow finds through the entry point. Every one of its processes imports this, so it loads nothing."""

from typing import Any
from urllib.parse import quote

from airflow.providers.common.compat.sdk import AirflowPlugin

from mlgate_ui import MOUNT

# Filled, because the menu's background is light or dark by the theme and by whether the page is open.
_ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='#fff' stroke='#3b5577' stroke-width='1.8' "
    "stroke-linecap='round' stroke-linejoin='round'>"
    "<path d='M12 1.5 3 5v6.5c0 5.5 4 9.5 9 11 5-1.5 9-5.5 9-11V5z'/><path d='m8 12 3 3 5-6'/></svg>"
)


async def serve(scope: Any, receive: Any, send: Any) -> None:
    from mlgate_ui.app import app

    await app(scope, receive, send)


def with_closing_slash(app: Any) -> Any:
    """Airflow hands a plugin only what lies under its prefix, and not the prefix itself."""

    async def route(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http" and scope["path"].removeprefix(scope.get("root_path", "")) == MOUNT:
            scope = {**scope, "path": f"{scope['path']}/"}
        await app(scope, receive, send)

    return route


class MlgatePlugin(AirflowPlugin):
    name = "mlgate"
    fastapi_apps = [{"name": "mlgate", "app": serve, "url_prefix": MOUNT}]  # noqa: RUF012
    fastapi_root_middlewares = [{"name": "mlgate", "middleware": with_closing_slash}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            # The menu cuts a longer name short.
            "name": "Models",
            # Relative, so that it also holds where Airflow is served under a path.
            "href": f".{MOUNT}/",
            "url_route": "model-quality",
            "destination": "nav",
            "nav_top_level": True,
            "icon": f"data:image/svg+xml,{quote(_ICON)}",
        }
    ]
