import json

import pytest

from mlgate.errors import DataError
from tests.tables.read.fees import NAMES, ROWS


def test_keys_and_list_items_that_first_appear_in_a_later_batch_are_kept(read, small_batches):
    table = read('{"a": [], "b": null}\n' * 200 + '{"a": [1], "b": 2, "c": true}\n', "batch.jsonl")

    assert table.rows("abc").row(-1) == ([1], 2, True)


def test_json_lines_may_have_a_mark_blank_lines_and_numbers_as_text(read):
    content = (
        '\ufeff{"id": "007", "fee": 1234.5, "day": "2024-01-31"}\r\n\r\n'
        '{"day": "2024-02-01", "id": "008", "fee": NaN}\r\n{"id": "009", "fee": "-2.25", "day": "2024-02-02"}'
    )

    assert read(content, "batch.jsonl").rows(NAMES).rows() == ROWS
    assert read(content.replace(', "fee": NaN', ""), "batch.jsonl").rows(NAMES).rows() == ROWS
    with pytest.raises(DataError, match="Line 3 "):
        read(content.replace("NaN", "oops"), "batch.jsonl")


def test_json_objects_keep_their_fields_across_batches_unless_they_share_few(read, small_batches):
    records = [{"home": {}, "seen": {f"p{n}": n}, "tags": []} for n in range(300)]
    records.append({"home": {"town": "Ely", "floor": 2}, "seen": {}, "tags": [{"a": 1.5}]})

    table = read("\n".join(map(json.dumps, records)), "batch.jsonl")

    rows = table.rows(["home", "seen", "tags"])
    assert (rows["home"][-1], rows["tags"][-1].to_list()) == (records[-1]["home"], records[-1]["tags"])
    assert [json.loads(text) for text in rows["seen"]] == [record["seen"] for record in records]
    assert table.notes == ["The objects in seen share few of their keys, so they are left as JSON text."]


def test_json_numbers_keep_their_digits_and_their_kind(read):
    assert read('{"id": 123456789012345678901234567890}\n{"id": 1}', "a.jsonl").rows(["id"]).item(0, 0) == (
        "123456789012345678901234567890"
    )
    assert read('{"x": 1.0}\n{"x": Infinity}\n{}', "a.jsonl").rows(["x"])["x"].to_list() == [1, float("inf"), None]
    assert read('{"x": 1.0}\n{"x": 2.0}', "a.jsonl").kind("x") == "float"


@pytest.mark.parametrize("line", ["[1]", "null", '{"a": 1},{"a": 2}', '{"a": 1,}', '{"a": 1'])
def test_a_line_that_is_not_one_json_object_is_named(read, line):
    with pytest.raises(DataError, match="Line 3 "):
        read(f'{{"a": 1}}\n\n{line}\n{{"a": 1}}\n', "batch.jsonl")
