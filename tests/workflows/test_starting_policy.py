from datetime import date, timedelta

import polars as pl
import pytest
import yaml

from mlgate.errors import UsageError
from mlgate.policy import load_policy
from mlgate.tables.sources import open_table
from mlgate.workflows.starting_policy import starting_policy
from mlgate.workflows.validation.validate import validate


@pytest.mark.parametrize("retraining", [False, True])
@pytest.mark.parametrize(
    ("name", "target", "positive"),
    [("telco_churn.csv", "Churn", "Yes"), ("bike_hour.csv", "cnt", None), ("wine_red.csv", "quality", None)],
)
def test_the_policy_passes_the_next_batch_and_stops_a_broken_one(
    real_data, tmp_path, name, target, positive, retraining
):
    table = open_table(real_data / name)
    sample, following = table.rows(table.schema).head(800), table.rows(table.schema).slice(800, 800)
    path = tmp_path / "policy.yaml"
    path.write_text(starting_policy(sample, target=target, positive=positive, retraining=retraining))

    assert validate(following, path).verdict == "pass"
    assert validate(following.with_columns(pl.lit(None).alias(table.schema.names()[2])), path).verdict == "fail"
    assert [check.check for check in load_policy(path).gate[:3]] == ["valid_output", "beats_baseline", "beats_champion"]


def test_a_policy_from_a_year_of_rows_passes_one_day_and_stops_a_few_rows(tmp_path):
    days = [date(2026, 1, 1) + timedelta(days=row // 100) for row in range(36_500)]
    year = pl.DataFrame({"day": days, "y": [0, 1] * 18_250})
    (path := tmp_path / "policy.yaml").write_text(starting_policy(year, target="y"))

    assert validate(year.tail(100), path).verdict == "pass"
    assert validate(year.tail(6), path).reason == "The number of rows is 6; it should be at least 10."


def test_odd_names_and_values_stay_text(tmp_path):
    rows = pl.DataFrame({"a: b\n#": ["007", "x, [y]"] * 10, "y": [0, 0, 1, 1] * 5})
    (path := tmp_path / "policy.yaml").write_text(starting_policy(rows, target="y"))

    assert {finding.status for finding in validate(rows, path).findings} == {"pass"}


def test_the_positive_class_is_not_guessed():
    with pytest.raises(UsageError, match=r"--positive.*churn or stay"):
        starting_policy(pl.DataFrame({"y": ["stay", "churn"]}), target="y")


@pytest.mark.parametrize("labels", [[0, 1], [3, 4, 8], [0.5, 1.5, 2.5]])
def test_every_suggestion_is_valid_once_it_is_uncommented(tmp_path, labels):
    rows = pl.DataFrame({"day": [date(2026, 3, 1)] * 600, "y": labels * (600 // len(labels))})
    text = starting_policy(rows, target="y", retraining=True)
    for start in ("- {", "model:"):
        text = text.replace(f"# {start}", start)
    (path := tmp_path / "policy.yaml").write_text(text)

    policy = load_policy(path)

    assert (policy.time, policy.gate[-3].baseline.version, policy.gate[-1].check) == ("day", 1, "invariance")


def test_numbered_classes_are_a_set_and_a_rare_one_does_not_drown_the_metric():
    text = starting_policy(pl.DataFrame({"x": range(403), "y": [5, 6] * 200 + [3] * 3}), target="y")

    assert "{check: in_set, column: y, values: [3, 5, 6]" in text
    assert "{check: beats_champion, metric: mcc}" in text


def test_a_column_that_gives_the_target_away_is_a_warning(real_data, tmp_path):
    (path := tmp_path / "policy.yaml").write_text(starting_policy(real_data / "bike_hour.csv", target="cnt"))

    report = validate(real_data / "bike_hour.csv", path)

    assert (report.verdict, [each.subject for each in report.findings if each.is_problem]) == ("pass", ["registered"])


def test_times_that_are_stored_as_text_or_numbers_are_not_pinned_to_the_sample():
    sample = pl.DataFrame(
        {"day": ["2024-01-30", "2024-01-31"] * 10, "at": range(1_706_600_000, 1_706_600_020), "y": [0, 1] * 10}
    )

    policy = starting_policy(sample, target="y")

    assert "column: y" in policy
    assert "column: day" not in policy
    assert "column: at" not in policy


DAYS = [date(2026, 3, 1) + timedelta(days=row // 10) for row in range(300)]
SHUFFLED = pl.Series(DAYS).shuffle(seed=0)


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"born": SHUFFLED, "shipped": DAYS}, "shipped"),
        ({"shipped": [str(day) for day in reversed(DAYS)]}, "shipped"),
        ({"born": SHUFFLED, "scored_at": SHUFFLED}, "scored_at"),
        ({"timestamp": range(1_706_600_000, 1_706_600_300)}, "timestamp"),
        ({"invoice": range(1_706_600_000, 1_706_600_300)}, None),
        ({"born": SHUFFLED}, None),
        ({"date": [None, *DAYS[1:]]}, None),
    ],
)
def test_time_is_the_column_that_orders_the_rows_or_is_named_for_their_happening(columns, time):
    policy = yaml.safe_load(starting_policy(pl.DataFrame(columns | {"y": [0, 1] * 150}), target="y"))

    assert policy.get("time") == time


def test_an_id_that_repeats_is_kept_and_a_category_that_is_named_like_one_is_not():
    rows = pl.DataFrame({"store_id": [1, 2, 3] * 100, "customer_id": [*range(100)] * 3, "y": [0, 1] * 150})

    policy = yaml.safe_load(starting_policy(rows, target="y"))

    assert policy["id"] == "customer_id"
    assert "unique" not in [each["check"] for each in policy["data"]]


def test_where_no_column_is_named_like_an_id_a_comment_asks_for_one():
    rows = pl.DataFrame({"instant": range(300), "y": [0, 1] * 150})

    assert "\n# id: COLUMN  # " in starting_policy(rows, target="y")
    assert "# id:" not in starting_policy(rows.rename({"instant": "row_id"}), target="y")
