"""The rows that a model got wrong, in the shape of its training data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from mlgate.checks.trial import GateCheck, Trial

if TYPE_CHECKING:
    import polars as pl

SOURCE = "counterexample_of"


def keep(check: GateCheck, trial: Trial, rows: pl.DataFrame, answers: pl.Series | None) -> None:
    import polars as pl

    source = pl.Series(SOURCE, [check.name or f"{check.check}: {check.subject}"]).new_from_index(0, len(rows))
    columns = [source] if answers is None else [answers, source]
    trial.counterexamples.append(rows.select(trial.inputs).with_columns(columns))


def keep_altered(
    check: GateCheck, originals: Trial, altered: pl.DataFrame, becomes: Mapping[int, int] | None = None
) -> None:
    """Each row keeps its original's target, or takes the class that it `becomes`. If not listed there, it is blank."""
    import polars as pl

    if altered.is_empty():
        return
    scored, answers = originals.scored, None
    if scored.has_labels and isinstance(scored.roles.target, str):
        target = scored.source.require(scored.roles.target)
        answers = scored.read([target], originals.positions).to_series()
        if becomes is not None:
            labels = scored.predictions.labels
            a_row_of = dict(zip(*np.unique(labels, return_index=True), strict=True)) if becomes else {}
            rows = [a_row_of.get(becomes.get(code)) for code in labels[originals.positions].tolist()]
            answers = scored.read([target]).to_series().gather(pl.Series(rows, dtype=pl.Int64))
    keep(check, originals, altered, answers)


def gathered(trial: Trial) -> pl.DataFrame:
    """Those of all checks, each once."""
    import polars as pl

    frames = trial.counterexamples or [pl.DataFrame(schema={SOURCE: pl.String})]
    return pl.concat(frames, how="diagonal_relaxed").unique(maintain_order=True)
