import polars as pl
import pytest

from mlgate.errors import UsageError
from mlgate.policy import load_policy
from mlgate.tables.sources import open_table
from mlgate.workflows.starting_policy import starting_policy
from mlgate.workflows.validate import validate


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
    rows = pl.DataFrame({"a: b\n#": ["007", "x, [y]"] * 10, "y": [0, 1] * 10})
    (path := tmp_path / "policy.yaml").write_text(starting_policy(rows, target="y"))

    assert {finding.status for finding in validate(rows, path).findings} == {"pass"}


def test_the_positive_class_is_not_guessed():
    with pytest.raises(UsageError, match="churn or stay"):
        starting_policy(pl.DataFrame({"y": ["stay", "churn"]}), target="y")
