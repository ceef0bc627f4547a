from datetime import date

import polars as pl
import pytest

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
    assert [check.check for check in load_policy(path).gate] == ["valid_output", "beats_baseline", "beats_champion"]
    assert ("-2%" in path.read_text()) == retraining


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
    text = starting_policy(rows, target="y")
    for start in ("- {", "model:", "time:", "cluster:"):
        text = text.replace(f"# {start}", start)
    (path := tmp_path / "policy.yaml").write_text(text)

    policy = load_policy(path)

    assert (policy.time, policy.cluster, len(policy.gate)) == ("day", "day", 5)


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
