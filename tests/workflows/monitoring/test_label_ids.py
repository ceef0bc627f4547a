"""Labels meet their rows by id, or the message says why they do not."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mlgate

RNG = np.random.default_rng(0)
KEYS = [uuid.UUID(bytes=RNG.bytes(16)) for _ in range(200)]
ROWS = pd.DataFrame(
    {"x": RNG.normal(size=200), "prediction": RNG.integers(2, size=200), "y": RNG.integers(2, size=200)}
)
POLICY = {"target": "y", "id": "id", "monitor": [{"check": "performance", "metric": "accuracy"}]}


def judged(window, ids, **keys):
    labels = pd.DataFrame({"id": ids, "y": ROWS["y"]})
    return mlgate.monitor(window, POLICY | keys, ROWS, labels=labels).findings[0]


def with_ids(ids):
    return ROWS.drop(columns="y").assign(id=ids)


@pytest.mark.parametrize("missing", ["unknown", "negative"])
@pytest.mark.parametrize(
    ("ours", "theirs", "why"),
    [
        ([str(key) for key in KEYS], [str(key).upper() for key in KEYS], "differ in case"),
        ([str(key) for key in KEYS], [key.hex for key in KEYS], "made of letters, digits and punctuation"),
        ([f"0{n:04}" for n in range(200)], list(range(200)), "leading zeros"),
        (list(range(200)), [f"C-{n}" for n in range(200)], "made of digits, and not of letters"),
    ],
)
def test_ids_that_are_written_differently_are_an_error_that_says_how(ours, theirs, why, missing):
    finding = judged(with_ids(ours), theirs, labels={"missing": missing})

    assert finding.status == "error"
    assert why in finding.message


def test_labels_of_other_rows_are_counted_while_a_windows_own_are_awaited():
    finding = judged(with_ids([f"C-{n}" for n in range(200)]), [f"C-{n}" for n in range(200, 400)])

    assert finding.status == "skipped"
    assert finding.message.startswith("Among 200 labels, none has the id of a row in this window")


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "parquet", "in a struct"])
def test_uuids_join_to_their_text(kind, tmp_path):
    rows = pa.Table.from_pandas(ROWS.drop(columns="y"))
    keys = pa.array([key.bytes for key in KEYS], pa.uuid())
    pq.write_table(rows.append_column("id", keys), tmp_path / "rows.parquet")
    window = {
        "pandas": with_ids(KEYS),
        "polars": pl.DataFrame(rows).with_columns(pl.Series("id", KEYS)),
        "arrow": rows.append_column("id", keys),
        "parquet": tmp_path / "rows.parquet",
        "in a struct": rows.append_column("who", pa.StructArray.from_arrays([keys], ["id"])),
    }[kind]
    name = "who.id" if kind == "in a struct" else "id"
    labels = pd.DataFrame({name: map(str, KEYS), "y": ROWS["y"]})[::-1]

    (finding,) = mlgate.monitor(window, POLICY | {"id": name}, ROWS, labels=labels).findings

    assert finding.value == pytest.approx((ROWS["prediction"] == ROWS["y"]).mean())


@pytest.mark.parametrize("cells", [KEYS, [key.bytes for key in KEYS]], ids=["uuids", "bytes"])
@pytest.mark.parametrize("in_file", [False, True])
def test_a_model_still_gets_them_as_pandas_has_them(cells, in_file, tmp_path):
    rows = ROWS.assign(key=cells)
    stored = pa.array([key.bytes for key in KEYS], pa.uuid() if cells is KEYS else pa.binary())
    pq.write_table(pa.table(ROWS).append_column("key", stored), path := tmp_path / "rows.parquet")
    answers = dict(zip((pd.read_parquet(path) if in_file else rows)["key"], ROWS["y"], strict=True))
    policy = {"target": "y", "features": "key", "gate": [{"check": "metric", "metric": "accuracy", "min": 0.5}]}

    report = mlgate.gate(lambda given: given["key"].map(answers), policy, path if in_file else rows)

    assert report.findings[0].value == 1
