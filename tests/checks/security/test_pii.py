"""The values are the published examples and test numbers of each scheme."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlgate
from mlgate.checks.security import pii

PLANTED = {
    "email": ["jane.doe+news@mail.example.org", "<a_b@163.example>", "josé@bücher.example"],
    "phone": [
        "+44 20 7946 0958",
        "+14155550132",
        "(415) 555-0132",
        "(415) 555 0132",
        "415-555-0132",
        "020 7946 0958",
        "01 99 00 12 34",
    ],
    "card": [
        "4111 1111 1111 1111",
        "5555-5555-5555-4444",
        "4111\xa01111\xa01111\xa01111",
        "4242424242424242",
        "378282246310005",
        "3782 822463 10005",
    ],
    "iban": ["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "BE68 5390 0754 7034 EUR"],
    "national_id": ["078-05-1120", "AB 12 34 56 C", "12345678Z", "111.444.777-35", "11010519491231002X"],
}
HARMLESS = [
    *["4111 1111 1111 1112", "GB83 WEST 1234 5698 7654 32", "000-12-3456", "12345678A", "111.444.777-36"],
    *[
        "0.4242424242424242",
        "2024-01-15 10:30:00+01:00",
        "192.168.100.200",
        "logo@2x.png",
        "@handle",
        "1718000000000000",
    ],
    *["550e8400-e29b-41d4-a716-446655440000", "+0.123456789012", "978-0-306-40615-7", "1 234 567 890"],
]


def findings(rows, **options):
    return mlgate.validate(rows, {"data": [{"check": "pii"} | options]}).findings


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind, values in PLANTED.items() for value in values])
def test_a_planted_value_is_counted_alone_and_in_a_sentence_and_never_shown(kind, value):
    (finding,) = findings(pl.DataFrame({"note": [value, f"Mine is {value}, thanks.", "nothing", None], "n": 1}))

    assert (finding.status, finding.subject, finding.value) == ("fail", "note", 2)
    assert finding.details["kinds"] == {kind: 2}
    assert value not in finding.model_dump_json()


@pytest.mark.parametrize("value", HARMLESS)
def test_a_wrong_checksum_or_another_kind_of_number_is_nothing(value):
    assert [finding.status for finding in findings(pl.DataFrame({"note": [value]}))] == ["pass"]


def test_order_numbers_that_pass_luhn_by_chance_are_not_cards_but_a_column_of_cards_is():
    orders = 4 * 10**15 + np.random.default_rng(0).integers(10**15, size=2000)

    (finding,) = findings(pl.DataFrame({"order": orders, "card": 4242424242424242}))

    assert (finding.subject, finding.value) == ("card", 2000)


def test_one_value_among_more_placeholders_than_are_verified_is_found(monkeypatch):
    monkeypatch.setattr(pii, "MAX_VERIFIED", 10)

    (finding,) = findings(pl.DataFrame({"ssn": ["000-00-0000"] * 5000 + ["078-05-1120"]}))

    assert (finding.status, finding.value) == ("fail", 1)


def test_look_alikes_that_were_not_all_verified_do_not_pass(monkeypatch):
    monkeypatch.setattr(pii, "MAX_VERIFIED", 10)

    (finding,) = findings(pl.DataFrame({"ssn": [f"900-70-{serial}" for serial in range(1000, 1011)]}))

    assert finding.status == "error"
    assert "too many to rule out" in finding.message


def test_cards_are_found_among_floats_and_nested_text_is_not_passed_unread():
    rows = pl.DataFrame({"card": [4242424242424242.0, None], "tags": [["a@example.org"], []], "pixels": [[1], [2]]})

    assert [(each.subject, each.status) for each in findings(rows)] == [("card", "fail"), ("tags", "error")]


def test_text_that_is_stored_as_bytes_is_not_passed_unread():
    assert [each.status for each in findings(pl.DataFrame({"contact": [b"a@example.org"]}))] == ["error"]


def test_columns_and_kinds_can_be_chosen():
    rows = pl.DataFrame({"contact": ["a@example.org"], "note": ["+14155550132"]})

    assert [each.subject for each in findings(rows, allow="contact")] == ["note"]
    assert [each.subject for each in findings(rows, kinds="email")] == ["contact"]
    assert [each.status for each in findings(rows, columns="note", kinds="email")] == ["pass"]


def test_rows_with_a_value_are_not_exported_as_clean(tmp_path):
    rows = pl.DataFrame({"note": ["a@example.org", "4111 1111 1111 1111", "4111 1111 1111 1112", None]})

    mlgate.validate(rows, {"data": [{"check": "pii"}]}, clean_rows=tmp_path / "clean.parquet")

    assert pl.read_parquet(tmp_path / "clean.parquet").equals(rows[2:])


def test_it_reports_nothing_on_the_public_data(real_data):
    tables = [*real_data.rglob("*.csv"), *real_data.glob("*.parquet")]
    for path in [*real_data.glob("adult.*"), *real_data.glob("*.tsv")]:
        tables.append(pd.DataFrame({"line": path.read_text().split("\n")}))

    assert len(tables) >= 16
    assert {finding.status for table in tables for finding in findings(table)} == {"pass"}
