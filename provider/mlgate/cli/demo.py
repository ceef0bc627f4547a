"""demo: the command that starts Airflow and MLflow."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

app = Typer()


@app.command()
def demo(
    folder: Annotated[Path, Option(help="Where the demo keeps its files and logs.")] = Path("mlgate-demo"),
    serve: Annotated[bool, Option("--serve", help="Then keep both running on loopback, to look around.")] = False,
) -> None:
    """Watch a model's life on real Airflow and MLflow."""
    from mlgate.demo import run_demo

    run_demo(folder, keep_serving=serve)
