from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.window import SearchOverTime, Window
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement, Search, Unmeasured
from mlgate.phrases import counted, figure
from mlgate.profiles.correlations import MAX_ROWS, pairs_in
from mlgate.stats.correlation import change_p_values

_MIN_ROWS = 30
"""With fewer, a correlation is far from normal, which the test assumes."""
_PAIRS_SHOWN = 5


class CorrelationDrift(SearchOverTime):
    """Features move together as they did in the reference.

    It finds what no single column shows, such as a join that pairs the wrong rows. It looks at the 40 features that
    the model depends on most, and at a sample of 10,000 rows.
    """

    about_model: ClassVar[bool] = False
    retraining_helps = False

    check: Literal["correlation_drift"] = "correlation_drift"
    min_shift: float = Field(0.15, ge=0, le=2, description="The least change in a rank correlation worth an alert.")

    def measure(self, window: Window) -> Iterator[Measurement]:
        reference = window.profile.correlations
        if reference is None:
            raise CheckError("The reference has fewer than two numeric or categorical features.")
        before, after = reference.pairs, pairs_in(window.table, reference.terms, window.roles.weight)
        distributions = [window.profile.columns[term.column][0] for term in reference.terms]
        # A product of two columns is alike within a cluster only as far as both of them are.
        likeness = np.array([min(one.likeness, other.likeness) for one, other in combinations(distributions, 2)])
        p_values = change_p_values(
            before.in_clusters(distributions[0].cluster_size, likeness),
            after.in_clusters(window.cluster_size if likeness.any() else 1, likeness),
            reference.usual_variance(window.days),
        )
        changes = np.abs(after.correlation - before.correlation)
        compared = np.flatnonzero(~np.isnan(p_values) & (np.minimum(before.rows, after.rows) >= _MIN_ROWS))
        if len(compared) == 0:
            yield Unmeasured(None, f"No two features vary together in at least {_MIN_ROWS} rows.", n=window.rows)
            return

        names = list(combinations(map(str, reference.terms), 2))
        strongest = sorted(compared, key=lambda pair: (changes[pair] < self.min_shift, p_values[pair], -changes[pair]))
        pairs = [
            {"columns": names[pair], "reference": before.correlation[pair], "window": after.correlation[pair].round(4)}
            for pair in strongest[:_PAIRS_SHOWN]
        ]
        top, remark = strongest[0], window.if_sampled(MAX_ROWS)
        yield Search(
            None,
            f"No correlation has clearly changed among {counted(len(compared), 'pair')} of features. {remark}".strip(),
            if_found=f"The correlation of {names[top][0]} with {names[top][1]} is {figure(after.correlation[top])}, "
            f"against {figure(before.correlation[top])} in the reference. {remark}".strip(),
            value=changes[top],
            p_value=p_values[top],
            level=self.level(window, len(compared)),
            limit=Limit(below=self.min_shift),
            n=round(after.rows[top]),
            details={"pairs": pairs},
        )
