"""Real reports to draw, and a way to read a page as a browser would."""

from html.parser import HTMLParser

import numpy as np
import polars as pl

from mlgate.models import Scored
from mlgate.workflows.gate.gate import gate
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile
from tests.checks.monitoring.traffic import policy, traffic

MARKUP = "<script>alert(1)</script>"
TEMPLATE = "{{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self._words = [], []
        self.feed(html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._words.append(data)

    def all(self, tag, css_class=None):
        return [attrs for name, attrs in self.elements if name == tag and css_class in (None, attrs.get("class"))]

    @property
    def links(self):
        return [attrs["href"] for attrs in self.all("a") if "href" in attrs]


def gated(*checks, rows=None, **keys):
    """A candidate that knows the true risk, against a champion that sees it through noise."""
    rows = traffic(3000, seed=1) if rows is None else rows
    blurred = (rows["score"] + np.random.default_rng(2).normal(0, 0.1, len(rows))).clip(0, 1)
    rules = {"target": "churn", "positive": "Yes", "gate": list(checks), **keys}
    return gate(Scored(score="score"), rules, rows.with_columns(old=blurred), Scored(score="old"))


def monitored(shifts):
    """One report for each window. In the last, the labels no longer follow the score."""
    rules = policy(
        {"check": "feature_drift", "severity": "warn"}, {"check": "performance", "metric": "roc_auc"}, model="churn"
    )
    reference, reports = profile(traffic(2000, seed=0), rules), []
    for day, shift in enumerate(shifts, 1):
        rows = traffic(600, seed=day, shift=shift, day=day)
        if day == len(shifts):
            rows = rows.with_columns(pl.col("churn").shuffle(seed=0))
        reports.append(monitor(rows, rules, reference, window=f"2026-01-{day:02}"))
    return reports
