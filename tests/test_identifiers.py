"""No personal identifier is stored or named, and a column of them is still watched."""

import json
import re

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.identifiers import masked
from mlgate.profiles import Profile

ROWS = 4_000
DRIFT = {"monitor": [{"check": "feature_drift"}]}


def card(number):
    body = f"4539{number * 7_919 + 10**10:011d}"
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(body))
    return int(f"{body}{-total % 10}")


PEOPLE = {
    "email": lambda n: f"zelda{n}.quist@example.org",
    "email in a long level": lambda n: f"The-northern-office-of-Zelda <quist{n}@example.org>",
    "phone": lambda n: f"+1415555{n:04d}",
    "card as a number": card,
    "card as a float": lambda n: float(card(n)),
}
TRACES = re.compile(r"zelda|quist|example\.org|1,?415,?555|4[,.]?539,?1\d", re.IGNORECASE)


def visits(spell, people=40, seed=0, *, one_takes=0.0):
    rng = np.random.default_rng(seed)
    who = np.where(rng.random(ROWS) < one_takes, 7, rng.integers(people, size=ROWS))
    x = rng.normal(size=ROWS)
    score = 1 / (1 + np.exp(-3 * x))
    y = (rng.random(ROWS) < np.where(who == 7, 1 - score, score)).astype(int)
    return pl.DataFrame({"who": [spell(int(n)) for n in who], "x": x, "y": y, "score": score})


def stored(profile, folder):
    profile.save(folder)
    samples = [pl.read_parquet_metadata(file)["mlgate"] for file in folder.rglob("*.parquet")]
    return "".join([(folder / "profile.json").read_text(), *samples])


@pytest.mark.parametrize("people", [20, 150])
@pytest.mark.parametrize("kind", PEOPLE)
def test_drift_among_people_is_seen_though_nobody_is_stored_or_named(kind, people, tmp_path):
    spell, policy = PEOPLE[kind], DRIFT | {"target": "y"}
    kept = stored(mlgate.profile(visits(spell, people), policy), tmp_path)

    quiet = mlgate.monitor(visits(spell, people, 1), policy, tmp_path)
    moved = mlgate.monitor(visits(spell, people, 2, one_takes=0.4), policy, tmp_path)

    assert (quiet.verdict, moved.verdict) == ("pass", "fail")
    assert not TRACES.search(kept + quiet.model_dump_json() + moved.model_dump_json())


def test_people_who_were_all_replaced_are_drift():
    reference = mlgate.profile(visits(PEOPLE["email"]), DRIFT)

    report = mlgate.monitor(visits(lambda n: f"other{n}@example.org"), DRIFT, reference)

    assert next(each for each in report.findings if each.subject == "who").status == "fail"


def test_no_part_of_an_identifier_is_kept_as_a_common_word(tmp_path):
    notes = [f"Order {n} is late so write to zelda.quist@example.org or ring +14155550123" for n in range(ROWS)]

    kept = stored(mlgate.profile(pl.DataFrame({"note": notes}), DRIFT), tmp_path)

    assert '"late"' in kept
    assert not TRACES.search(kept)


def test_a_segment_of_one_person_is_found_again_without_their_address(tmp_path):
    policy = {"monitor": [{"check": "feature_drift", "where": {"who": PEOPLE["email"](7)}}]}
    kept = stored(mlgate.profile(visits(PEOPLE["email"]), policy), tmp_path)

    report = mlgate.monitor(visits(PEOPLE["email"], seed=1), policy, tmp_path)

    assert report.verdict == "pass"
    assert not TRACES.search(kept + report.model_dump_json())


@pytest.mark.parametrize("kind", PEOPLE)
def test_a_slice_or_group_goes_by_a_pseudonym_that_a_where_understands(kind):
    rows = visits(PEOPLE[kind], people=10)
    checks = [
        {"check": "slices", "metric": "accuracy", "max_drop": 0.1, "columns": ["who"]},
        {"check": "fairness", "by": ["who"], "metric": "accuracy", "min_ratio": 0.8},
    ]

    gated = mlgate.gate(mlgate.Scored(score="score"), {"target": "y", "gate": checks}, rows)
    (subject,) = {each.subject for each in gated.findings if each.status == "fail"}
    where = {"who": subject.removeprefix("who=")}
    counts = [{"check": "row_count", "min": 1, "where": where}, {"check": "rows_per_group", "by": "who", "min": ROWS}]
    validated = mlgate.validate(rows, {"data": counts})

    assert validated.findings[0].value == (rows["who"] == PEOPLE[kind](7)).sum()
    assert not TRACES.search(gated.model_dump_json() + validated.model_dump_json())


@pytest.mark.parametrize("agents", [2, 3])
def test_classes_that_are_addresses_are_monitored_under_pseudonyms(agents, tmp_path):
    names = np.array([PEOPLE["email"](n) for n in range(agents)])

    def tickets(seed, right):
        rng = np.random.default_rng(seed)
        truth = rng.integers(agents, size=ROWS)
        given = np.where(rng.random(ROWS) < right, truth, (truth + 1) % agents)
        scores = {f"score_{name}": 1.0 * (given == place) for place, name in enumerate(names)}
        scores = scores if agents > 2 else {"score": 1.0 * given}
        return pl.DataFrame({"x": rng.normal(size=ROWS), "y": names[truth], **scores}), np.mean(given == truth)

    checks = [{"check": "performance", "metric": "accuracy"}, {"check": "label_drift"}]
    policy = {"target": "y", "monitor": checks} | ({"positive": names[1], "threshold": 0.5} if agents == 2 else {})
    kept = stored(mlgate.profile(tickets(0, 0.9)[0], policy), tmp_path)
    window, accuracy = tickets(1, 0.6)

    loss, labels = mlgate.monitor(window, policy, tmp_path).findings

    assert (loss.status, loss.value, labels.status) == ("fail", pytest.approx(accuracy), "pass")
    assert not TRACES.search(kept + loss.model_dump_json() + labels.model_dump_json())


def test_an_explanation_names_nobody():
    def model(rows):
        return 0.1 + 0.8 * np.asarray(rows["who"] == PEOPLE["email"](7))

    explained = mlgate.explain(model, {"target": "y", "features": ["who", "x"]}, visits(PEOPLE["email"], 10).head(300))

    assert "who is (email #" in explained.model_dump_json()
    assert not TRACES.search(explained.model_dump_json())


def test_a_profile_of_format_1_keeps_its_key_and_its_addresses_to_itself(tmp_path):
    spell = PEOPLE["email in a long level"]
    binning = {"column": "who", "layout": "levels", "levels": [spell(n) for n in range(10)]}
    columns = {"who": [{"binning": binning, "counts": [400] * 10 + [0, 0]}]}
    released = {"format": 1, "rows": ROWS, "features": ["who"], "columns": columns}
    (tmp_path / "profile.json").write_text(json.dumps(released))

    report = mlgate.monitor(visits(spell, 10, one_takes=0.4), DRIFT, tmp_path)

    assert Profile.load(tmp_path).key == "c2269c492ec4"
    assert report.verdict == "fail"
    assert not TRACES.search(report.model_dump_json())


@pytest.mark.parametrize(
    "text",
    [
        "abfss://lake@account.dfs.core.windows.net/day=2024-01-31/rows.parquet cannot be read.",
        "models:/shop.risk.churn@champion has 1,234,567 rows from 2024-01-31 10:00:00+01:00, and 0.4111111111111111.",
    ],
)
def test_addresses_of_data_times_and_figures_are_left_alone(text):
    assert masked(text) == text
