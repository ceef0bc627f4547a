import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from mlgate.stats.kappa import cohens_kappa
from mlgate.stats.rows import Truth
from tests.checks.explanation.simulated import findings


def decisions(rows=2000):
    """The panel follows the model nine times in ten, but in the south it tosses a coin."""
    rng = np.random.default_rng(0)
    said, region = rng.integers(2, size=rows), rng.choice(["north", "east", "west", "south"], rows)
    differs = rng.random(rows) < np.where(region == "south", 0.5, 0.1)
    return pd.DataFrame({"said": said, "region": region, "panel": said ^ differs, "label": said})


def agreement(rows, **options):
    return findings(lambda rows: rows.said, {"check": "agreement", "column": "panel", "min": 0.5, **options}, rows)


def test_kappa_is_scikit_learns_overall_and_by_slice():
    rows = decisions()
    south = rows[rows.region == "south"]

    found = {each.subject: each for each in agreement(rows, by="region", slices={"up": {"region": "north"}})}

    assert found["panel"].value == pytest.approx(cohen_kappa_score(rows.said, rows.panel))
    assert found["region=south"].value == pytest.approx(cohen_kappa_score(south.said, south.panel))
    assert [subject for subject, each in found.items() if each.status != "pass"] == ["region=south"]
    assert found["up"].value == found["region=north"].value


def test_the_interval_covers_the_true_kappa():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        ours = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
        # Copying with a chance of 0.6, and otherwise drawing afresh, gives a kappa of exactly 0.6.
        theirs = np.where(rng.random(300) < 0.6, ours, rng.choice(3, 300, p=[0.6, 0.3, 0.1]))
        kappa = cohens_kappa(Truth(theirs, ("a", "b", "c")), ours, 0.95)
        covered.append(kappa.low <= 0.6 <= kappa.high)

    assert 0.92 <= np.mean(covered) <= 0.98


def test_rows_with_no_decision_are_left_out():
    rows = decisions()

    (finding,) = agreement(rows.assign(panel=rows.panel.where(rows.index < 500)))

    assert finding.n == 500
    assert finding.value == pytest.approx(cohen_kappa_score(rows.said[:500], rows.panel[:500]))


def test_a_few_rows_that_all_agree_prove_nothing():
    assert (
        agreement(decisions(6).assign(said=[0, 1] * 3, panel=[0, 1] * 3, label=[0, 1] * 3))[0].status == "inconclusive"
    )


def test_a_small_slice_only_warns():
    rows = decisions()
    rows.loc[:9, "region"] = "island"

    (island,) = (each for each in agreement(rows, by="region", min=0.1) if each.subject == "region=island")

    assert (island.status, island.severity) == ("inconclusive", "warn")


@pytest.mark.parametrize(("panel", "cause"), [("maybe", "values other than"), (None, "no decision")])
def test_decisions_that_cannot_be_read_are_an_error(panel, cause):
    (finding,) = agreement(decisions().assign(panel=panel))

    assert finding.status == "error"
    assert cause in finding.message
