"""The mlgate command. Exit 0: pass. Exit 1: fail, hold or not promoted. Exit 2: could not run."""

from __future__ import annotations

import os
import sys
from io import TextIOWrapper
from typing import Any

import typer
from typer.core import TyperGroup

from mlgate.cli import backtesting, checking, demo, explaining, policies, releases, rollout, watching
from mlgate.errors import MlgateError
from mlgate.garbage import collected_seldom, leave_at_exit
from mlgate.phrases import one_line


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Typer's usage errors repeat a misplaced argument, which may be a database's URL with its password.
            if hasattr(error, "ctx") and hasattr(error, "message"):
                from mlgate.registry.access import censored

                error.message = censored(error.message, ())
            raise


app = typer.Typer(
    cls=_Commands,
    help="Validate data, gate model promotion and monitor production, from one policy file.",
    epilog="Exit 0: pass. Exit 1: fail, hold or not promoted. Exit 2: could not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (demo, policies, checking, backtesting, watching, rollout, releases, explaining):
    app.add_typer(commands.app)


def main() -> None:
    # MLflow tells of its own workings at INFO, which would bury the report.
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    if isinstance(sys.stdout, TextIOWrapper):
        # Column names are in any language, and a policy that `init` prints must be UTF-8.
        sys.stdout.reconfigure(encoding="utf-8")
    leave_at_exit()
    try:
        with collected_seldom():
            app()
    except Exception as error:
        if os.environ.get("MLGATE_DEBUG"):
            raise
        # Another library's message may quote rows or credentials.
        unexpected = f"An unexpected {type(error).__name__} stopped the run; set MLGATE_DEBUG=1 to see where."
        print(one_line(str(error) if isinstance(error, MlgateError) else unexpected), file=sys.stderr)
        sys.exit(2)
