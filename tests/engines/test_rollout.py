"""A rollout on a log in a database."""

import polars as pl
import pytest

from tests.engines.test_performance import fetched  # noqa: F401
from tests.workflows.rollout.live import CANARY, SHADOW, day, policy, roll

CHECKS = [{"check": "beats_champion", "metric": each} for each in ("brier", "roc_auc", "f1")]


@pytest.mark.parametrize("form", ["shadow", "canary", "pairs"])
def test_the_figures_are_the_same_and_only_counts_come_back(database, fetched, form):  # noqa: F811
    rows = day(0, 15_000)
    if form == "pairs":
        rows = pl.concat([rows.with_columns(version=4, score="new"), rows.with_columns(version=3, score="old")])
    models = SHADOW if form == "shadow" else CANARY

    (report,) = roll([database.put(rows)], policy(*CHECKS), models)

    (expected,) = roll([rows], policy(*CHECKS), models)
    assert [(each.status, each.n) for each in report.findings] == [(each.status, each.n) for each in expected.findings]
    assert [each.value for each in report.findings] == pytest.approx(
        [each.value for each in expected.findings], abs=1e-6
    )
    assert 0 < max(map(len, fetched)) < 5_000
