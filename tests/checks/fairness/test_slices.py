import numpy as np
import polars as pl
import pytest

from mlgate.models import Scored
from mlgate.tables.conditions import Where
from mlgate.tables.sources import open_table
from tests.checks.fairness.people import by_subject, customers, gated


def slices(rows, policy=None, champion=None, **options):
    entry = {"check": "slices", "metric": "accuracy", "max_drop": 0.05, **options}
    return gated(rows, entry, champion, **(policy or {}))


def spoilt(rows, where):
    return rows.with_columns(prediction=pl.when(where).then(1 - pl.col("y")).otherwise("prediction"))


@pytest.fixture(scope="module")
def rows():
    return customers(np.random.default_rng(0), 6000, numbers=2, texts=2)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_slice_of_two_features_is_the_top_finding(seed):
    rows = customers(np.random.default_rng(seed), 20_000, planted=0.2)

    top = slices(rows).findings[0]

    assert (top.status, set(top.details["where"])) == ("fail", {"x0", "c0"})
    table = open_table(rows)
    inside = table.filter(Where.model_validate(top.details["where"]).matches(table)).rows(["y", "prediction"])
    accuracy = [(part["y"] == part["prediction"]).mean() for part in (rows, inside)]
    assert (top.n, top.value) == (len(inside), pytest.approx(accuracy[0] - accuracy[1]))


@pytest.mark.parametrize("metric", ["accuracy", "recall", "f1", "mcc"])
def test_with_nothing_planted_there_is_one_pass(metric):
    report = slices(customers(np.random.default_rng(5), 20_000), metric=metric, max_drop=0)

    assert [each.status for each in report.findings] == ["pass"]


def test_separate_problems_are_each_reported_once_strongest_first(rows):
    broken = spoilt(rows, (pl.col("c0") == "a") | ((pl.col("c1") == "b") & (pl.col("c0") == "c")))

    assert [each.subject for each in slices(broken).findings] == ["c0=a", "c0=c & c1=b"]
    assert [each.subject for each in slices(broken, most=1).findings] == ["c0=a"]


def test_a_sure_drop_within_the_limit_passes(rows):
    broken = spoilt(rows, (pl.col("c0") == "a") & (pl.int_range(pl.len()) % 5 == 0))

    assert [slices(broken, max_drop=limit, depth=1).verdict for limit in (0.05, 0.3, "30%")] == ["fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("column", "broken", "subject"),
    [
        (pl.when(pl.col("c0") != "a").then("x1"), pl.col("z").is_null(), "z is missing"),
        (pl.when(pl.col("c0") != "a").then("c1"), pl.col("z").is_null(), "z is missing"),
        (pl.col("c0") == "a", pl.col("z"), "z=true"),
        (pl.int_range(pl.len()) % 6, pl.col("z") == 4, "z=4"),
        (pl.int_range(pl.len()) % 120, pl.col("z") < 12, "z<12"),
        ((pl.col("c0") == "a") * (5 + pl.int_range(pl.len()) % 50), pl.col("z") > 0, "z>=5"),
    ],
)
def test_a_slice_is_named_in_the_columns_own_terms(rows, column, broken, subject):
    rows = spoilt(rows.with_columns(z=column), broken)

    assert slices(rows, columns="z").findings[0].subject == subject


def test_odd_columns_neither_crash_nor_hide_the_slice(rows):
    index = pl.int_range(pl.len())
    odd = rows.with_columns(
        nothing=None,
        constant=1,
        word=pl.lit("same"),
        endless=pl.when(index % 2 == 0).then(float("inf")).otherwise(float("-inf")),
        huge=pl.when(index == 0).then(1e300).otherwise("x0"),
        nan=pl.when(index % 3 == 0).then(float("nan")).otherwise("x1").cast(pl.Float32),
        name=index.cast(pl.String),
        day=index.cast(pl.Date),
        level=pl.col("c1").cast(pl.Categorical),
    )

    assert [each.subject for each in slices(spoilt(odd, pl.col("c0") == "a")).findings] == ["c0=a"]


def test_recall_shows_whom_the_model_misses_and_not_whom_it_wrongly_flags(rows):
    missed, flagged = ((pl.col("c0") == name) & (pl.col("y") == y) for name, y in (("a", 1), ("b", 0)))

    (finding,) = slices(spoilt(rows, missed | flagged), metric="recall").findings

    assert (finding.subject, finding.details["in_slice"]) == ("c0=a", 0)


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss", "average_precision"])
def test_metrics_of_scores_find_where_the_scores_are_noise(rows, metric):
    noise = pl.Series(np.random.default_rng(1).random(len(rows)))
    score = pl.when(pl.col("c1") == "d").then(noise).otherwise(0.7 * pl.col("prediction") + 0.3 * noise)

    assert slices(rows.with_columns(score=score), metric=metric).findings[0].subject == "c1=d"


def test_a_few_huge_errors_are_no_slice_but_steadily_larger_ones_are(rows):
    errors = pl.Series(np.random.default_rng(1).standard_t(2, len(rows)))
    even, uneven = (
        rows.with_columns(prediction=pl.col("y") + errors * (1 + k * (pl.col("c0") == "e"))) for k in (0, 3)
    )

    assert slices(even, {"task": "regression"}, metric="mae", max_drop=0).verdict == "pass"
    assert slices(uneven, {"task": "regression"}, metric="mae", max_drop="20%").findings[0].subject.endswith("c0=e")


def test_against_the_champion_only_what_got_worse_is_found(rows):
    hard = spoilt(rows, pl.col("c0") == "a").with_columns(old="prediction")
    worse, champion = spoilt(hard, (pl.col("c0") == "b") & (pl.col("c1") == "b")), Scored(prediction="old")

    (finding,) = slices(worse, champion=champion, against="champion").findings

    inside = worse.filter(c0="b", c1="b")
    assert (finding.subject, finding.value) == ("c0=b & c1=b", pytest.approx((inside["old"] == inside["y"]).mean()))
    assert slices(hard, champion=champion, against="champion").verdict == "pass"
    assert slices(hard, against="champion").findings[0].status == "skipped"
    assert slices(hard, champion=Scored(prediction="gone"), against="champion").verdict == "hold"


def test_a_flawless_model_passes(rows):
    assert slices(rows.with_columns(prediction="y")).verdict == "pass"


def test_named_slices_are_tested_without_a_search(rows):
    named = {"first": {"c0": "a"}, "second": {"c0": "b"}, "outliers": {"x0": {"above": 3.2}}}

    findings = by_subject(slices(spoilt(rows, pl.col("c0").is_in(["a", "c"])), search=False, slices=named))

    assert {name: each.status for name, each in findings.items()} == {"first": "fail", "outliers": "inconclusive"}


def test_copies_of_a_row_in_one_cluster_do_not_make_a_slice(rows):
    copies = pl.concat([rows.head(300).with_row_index("person")] * 20)

    assert slices(copies, columns=["c0", "c1", "x0"]).verdict == "fail"
    assert slices(copies, {"cluster": "person"}).verdict == "pass"


def test_rows_that_weigh_nothing_make_no_slice(rows):
    broken = spoilt(rows, pl.col("c0") == "a")

    assert slices(broken.with_columns(w=(pl.col("c0") != "a") * pl.col("x0").abs()), {"weight": "w"}).verdict == "pass"
    assert slices(broken.with_columns(w=pl.col("x0").abs()), {"weight": "w"}).findings[0].subject == "c0=a"


def test_with_too_few_rows_to_look_the_gate_holds(rows):
    assert slices(rows.head(40)).verdict == "hold"


def test_a_metric_of_your_own_is_searched_too(rows):
    broken = spoilt(rows.head(600), pl.col("c0") == "a")

    assert slices(broken, metric=f"{__name__}.share_right", most=1).findings[0].subject == "c0=a"


def share_right(actual, predicted):
    return (actual == predicted).mean()
