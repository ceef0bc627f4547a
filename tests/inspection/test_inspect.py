import json
import re
import threading
from contextlib import contextmanager
from html import unescape

import httpx
import polars as pl
import pytest

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.inspection.editor import RowEditor
from mlgate.inspection.server import InspectServer
from mlgate.workflows.explain import open_trial
from tests import churn

ROWS = make_customers(200, seed=3)
EDITS = {"row": "0", "cell:support_calls": "9", "cell:contract": "monthly", "cell:tenure": "1"}


@contextmanager
def serving(file, model=None, rows=ROWS, champion=None, data=(), cases=(), **roles):
    """A client of the page, and the policy."""
    checks = {"data": list(data), "gate": [{"check": "examples", "file": file, "cases": list(cases)}]}
    policy = mlgate.load_policy((roles or churn.POLICY) | checks)
    editor = RowEditor(open_trial(model or churn.fair_model(), policy, rows, champion), policy)
    server = InspectServer(editor)
    thread = threading.Thread(target=server.serve_forever)
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        thread.start()
        try:
            yield client, policy
        finally:
            server.should_exit = True
    thread.join()


def told(page, role="alert"):
    return unescape(re.search(rf'role="{role}">(.*?)</p>', page.text)[1])


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.csv", "new/cases.tsv"])
def test_the_gate_reads_each_saved_case(tmp_path, name):
    with serving(tmp_path / name) as (client, policy):
        client.post("", data=EDITS | {"answer": "1", "save": "first"})
        agreeing = mlgate.gate(churn.fair_model(), policy, ROWS)
        for _ in range(2):
            page = client.post("", data=EDITS | {"cell:support_calls": "8", "answer": "0", "save": "reloaded"})

    (finding,) = mlgate.gate(churn.fair_model(), policy, ROWS).findings
    assert (agreeing.verdict, finding.status, finding.n, finding.value) == ("pass", "fail", 2, 0.5)
    assert told(page, "status").startswith("This case is saved already, as row 2 of cases.")


def test_other_values_that_are_saved_from_the_same_page_are_a_case_of_their_own(tmp_path):
    with serving(tmp_path / "cases.jsonl") as (client, _):
        for calls in "89":
            client.post("", data=EDITS | {"cell:support_calls": calls, "answer": "1", "save": "same"})

    assert len((tmp_path / "cases.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.csv"])
def test_a_corrected_answer_replaces_the_wrong_one(tmp_path, name):
    with serving(tmp_path / name) as (client, policy):
        for calls, answer in [("8", "1"), ("9", "0"), ("7", "1"), ("9", "1")]:
            page = client.post("", data=EDITS | {"cell:support_calls": calls, "answer": answer, "save": ""})

    (finding,) = mlgate.gate(churn.fair_model(), policy, ROWS).findings
    assert told(page, "status").startswith(f"Corrected row 2 of {name} from 0 to 1.")
    assert (finding.status, finding.n) == ("pass", 3)


def test_a_correction_leaves_the_rest_of_a_persons_file_as_it_was(tmp_path):
    old = (
        '\ufeffWhy;Churned;support_calls;tenure;monthly_charges;contract\r\n"two\nlines";0;0;60;20;two year\r\n\r\n'
        "angry;0;9;1;70;monthly\r\n loyal ;0;1;60;20;two year"
    )
    (tmp_path / "cases.csv").write_bytes(old.encode())

    with serving(tmp_path / "cases.csv") as (client, _):
        client.post("", data=EDITS | {"cell:monthly_charges": "70", "answer": "1", "save": ""})

    assert (tmp_path / "cases.csv").read_bytes() == old.replace("angry;0", "angry;1").encode()


def test_a_case_that_no_model_should_or_could_answer_is_not_saved(tmp_path):
    rules = [
        {"check": "range", "column": "tenure", "min": 0},
        {"check": "range", "column": "support_calls", "max": 8, "mostly": 0.9},
    ]
    written = {"support_calls": 9, "tenure": 1, "contract": "monthly", "monthly_charges": 5, "churned": 0}
    with serving(tmp_path / "cases.jsonl", data=rules, cases=[written]) as (client, _):
        broken, unscorable, contradicting, tolerated = (
            client.post("", data=EDITS | {"answer": "1", "save": ""} | edit)
            for edit in ({"cell:tenure": "-5"}, {"cell:tenure": ""}, {"cell:monthly_charges": "5"}, {})
        )

    assert told(broken).startswith("The case breaks a rule on the data, so it was not saved. tenure is")
    assert told(unscorable).startswith("The candidate cannot score the case")
    assert told(contradicting).startswith("The policy gives these values the answer 0 in case 1.")
    assert told(tolerated, "status").startswith("Saved as case 1 ")


def test_text_that_a_spreadsheet_would_run_is_not_saved_to_csv(tmp_path):
    with serving(tmp_path / "cases.csv", lambda rows: rows.tenure > 5) as (client, _):
        page = client.post("", data=EDITS | {"cell:contract": "=cmd()", "answer": "1", "save": ""})

    assert told(page).startswith("A spreadsheet would run")
    assert not list(tmp_path.iterdir())


def test_a_mistyped_id_opens_nobody(tmp_path):
    with serving(tmp_path / "cases.jsonl") as (client, _):
        page = client.get("", params={"find": "nobody"})

    assert 'value="nobody"' in page.text
    assert ROWS.customer_id[0] not in page.text
    assert "Save case" not in page.text


def test_a_model_of_lists_is_refused_in_a_sentence(tmp_path):
    rows = pl.DataFrame({"embedding": [[0.1, 0.2]] * 30, "y": [0, 1] * 15})

    with (
        pytest.raises(mlgate.MlgateError, match="embedding holds images or lists"),
        serving(tmp_path / "cases.jsonl", lambda rows: rows.embedding.str[0], rows, target="y"),
    ):
        pass


def test_a_case_follows_the_header_and_separator_of_a_file_that_is_there(tmp_path):
    old = b"\xef\xbb\xbfWhy;Churned;support_calls;tenure;monthly_charges;contract\r\nloyal;0;0;60;20;two year"
    (tmp_path / "cases.csv").write_bytes(old)

    with serving(tmp_path / "cases.csv") as (client, _):
        client.post("", data=EDITS | {"cell:monthly_charges": "70", "answer": "1", "save": "once"})

    assert (tmp_path / "cases.csv").read_bytes() == old + b"\r\n;1;9;1;70.0;monthly\r\n"


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"cell:tenure": "1.5"}, "tenure must be a whole number."),
        ({"cell:monthly_charges": "a lot"}, "monthly_charges must be a number."),
        ({"answer": ""}, "Choose the right answer: 0 or 1."),
        ({"row": "200"}, "There is no row 200"),
        ({"find": "nobody"}, "No row has the customer_id 'nobody'."),
    ],
)
def test_what_was_mistyped_is_named_and_nothing_is_saved(tmp_path, form, cause):
    with serving(tmp_path / "cases.csv") as (client, _):
        page = client.post("", data=EDITS | {"answer": "1", "save": "once"} | form)

    assert told(page).startswith(cause)
    assert not list(tmp_path.iterdir())


def test_a_case_that_would_change_how_the_others_are_read_is_not_saved(tmp_path):
    old = "churned;support_calls;tenure;monthly_charges;contract\n0;0;60;20,5;two year\n"
    (tmp_path / "cases.csv").write_text(old)

    with serving(tmp_path / "cases.csv") as (client, _):
        page = client.post("", data=EDITS | {"cell:monthly_charges": "70.5", "answer": "1", "save": "once"})

    assert told(page).startswith("The case does not fit")
    assert (tmp_path / "cases.csv").read_text() == old


def test_only_the_page_itself_can_call_the_server(tmp_path):
    form = EDITS | {"answer": "1", "save": "once"}
    with serving(tmp_path / "cases.jsonl") as (client, _):
        refused = [
            client.post(client.base_url.copy_with(path="/"), data=form),
            client.post("", data=form, headers={"Origin": "https://example.com"}),
            client.post("", data=form, headers={"Origin": "null"}),
            client.get("", headers={"Host": f"example.com:{client.base_url.port}"}),
            client.get("", headers={"Sec-Fetch-Site": "cross-site"}),
            client.get("", headers={"Sec-Fetch-Site": "same-site"}),
        ]
        by_link = client.get("", params=form)

    assert client.base_url.host == "127.0.0.1"
    assert [answer.status_code for answer in refused] == [403] * 6
    assert "frame-ancestors 'none'" in by_link.headers["Content-Security-Policy"]
    assert not list(tmp_path.iterdir())


def test_a_taken_port_a_huge_form_and_a_crash_are_told_without_a_row_or_the_secret(tmp_path, monkeypatch, caplog):
    with serving(tmp_path / "cases.jsonl") as (client, _):
        with pytest.raises(mlgate.MlgateError, match=f"Port {client.base_url.port} cannot be used"):
            InspectServer(None, client.base_url.port)
        huge = client.post("", data={"cell:contract": "x" * 5_000_000})
        monkeypatch.setattr(RowEditor, "edited", lambda *_: {}["s3cr3t"])
        crashed = client.get("")

    assert (huge.status_code, crashed.status_code, crashed.text) == (413, 500, "An unexpected KeyError stopped this.")
    assert [record for record in caplog.records if record.name.startswith("uvicorn")] == []


def test_text_missing_values_and_numbers_are_saved_as_typed_and_shown_as_text(tmp_path):
    rows, typed = ROWS.assign(note="fine", spend=1.5), '</textarea><script>"é"\r\nsecond line'
    roles = {"task": "regression", "target": "spend", "features": ["note", "tenure"]}

    with serving(tmp_path / "cases.jsonl", lambda rows: rows.note.str.len(), rows, **roles) as (client, _):
        page = client.post("", data={"cell:note": typed, "cell:tenure": "", "answer": "2.5", "save": "once"})

    assert "<script" not in page.text
    saved = json.loads((tmp_path / "cases.jsonl").read_text(encoding="utf-8"))
    assert saved == {"note": typed.replace("\r", ""), "tenure": None, "spend": 2.5}


def test_a_champion_that_cannot_score_does_not_hide_the_candidate(tmp_path):
    with serving(tmp_path / "cases.jsonl", champion=lambda rows: rows.absent) as (client, _):
        page = client.get("", params={"find": ROWS.customer_id[5]})

    assert "Row 5" in page.text
    assert "What moves the log-odds" in page.text
    assert "it raised AttributeError" in page.text


def test_a_policy_with_nowhere_to_save_is_refused_with_what_to_add():
    policy = mlgate.load_policy(churn.POLICY)

    with pytest.raises(mlgate.MlgateError, match=r"\{check: examples, file: examples.jsonl\}"):
        RowEditor(open_trial(churn.fair_model(), policy, ROWS), policy)
