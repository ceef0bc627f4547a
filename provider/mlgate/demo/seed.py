"""`python -m mlgate.demo.seed` writes the files that the example DAGs read, where they are missing.

`--predictions` adds a drifted window, as the champion scores it.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from mlgate.demo.customers import make_customers


def write_customers(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, count, seed in (("customers.csv", 12_000, 1), ("test.csv", 8_000, 3)):
        if not (folder / name).exists():
            make_customers(count, seed).to_csv(folder / name, index=False)


def write_drifted_predictions(folder: Path) -> None:
    from mlgate.demo.candidates import serve

    serve(make_customers(3_000, seed=6, price_war=True), threshold=0.2).to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    write_customers(Path(os.environ["CHURN_DATA"]))
    if "--predictions" in sys.argv:
        write_drifted_predictions(Path(os.environ["CHURN_DATA"]))
