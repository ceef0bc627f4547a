"""Graded outputs. No model is run, so these stand apart from the other tasks' way through the stages."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import yaml

import mlgate
from mlgate import Scored
from mlgate.errors import PolicyError
from mlgate.workflows.gate.recorded import gate_version
from tests.registry_fixtures import add_prompt, add_version
from tests.tasks.test_stages import problems, roll_out
from tests.test_cli import mlgate as command  # noqa: F401
from tests.workflows.rollout.test_recorded import period, staged

START = date(2026, 3, 1)
NEW, OLD = Scored(score="new"), Scored(score="old")
HUMAN = {name: f"{name}_human" for name in ("new", "old", "score")}
GRADED = {"task": "graded", "id": "answer_id", "human": HUMAN}
BETTER = {"check": "beats_champion", "metric": "mean_grade"}
OWN = {"check": "metric", "metric": "mean_grade", "min": 0}
WATCH = {"check": "performance", "metric": "mean_grade", "max_drop": "5%"}


def answers(first=0, last=1, *, each_day=2000, checked=0.1, gain=0.0, favour=0.3, seed=0):
    """Grades from 1 to 5. The new model is better by `gain`, and the judge likes it more by `favour`."""
    rng, size = np.random.default_rng([first, seed]), (last - first) * each_day
    ease, is_checked, cuts = rng.normal(0, 0.7, size), rng.random(size) < checked, [-2, -1.3, -0.6, 0.3]
    rows = {"answer_id": first * each_day + np.arange(size), "topic": rng.choice(["billing", "login", "other"], size)}
    rows["day"] = np.datetime64(START) + first + np.arange(size) // each_day
    for name, lead, bias in (("new", gain, favour), ("old", 0, 0)):
        merit = ease + rng.normal(lead, 0.7, size)
        rows[name] = 1 + np.digitize(merit + rng.normal(bias, 0.4, size), cuts)
        rows[HUMAN[name]] = np.where(is_checked, 1 + np.digitize(merit, cuts), np.nan)
    return pl.DataFrame(rows, nan_to_null=True)


def served(rows, name="new"):
    """As production logs one model."""
    return rows.select("answer_id", "topic", "day", score=name, score_human=HUMAN[name])


def canary(rows):
    half = pl.col("answer_id") % 2
    return pl.concat(
        [served(rows.filter(half == 0)).with_columns(v=2), served(rows.filter(half == 1), "old").with_columns(v=1)]
    )


def found(rows, check, **keys):
    return mlgate.gate(NEW, GRADED | keys | {"gate": [check]}, rows, OLD).findings[0]


def test_the_corrected_mean_is_that_of_the_methods_authors():
    """`ppi_mean_pointestimate` and `ppi_mean_ci` of ppi-python 0.2.3, on these very rows."""
    finding = found(answers(), OWN)

    assert finding.value == pytest.approx(3.99803, abs=1e-4)
    assert finding.interval == pytest.approx((3.9171, 4.079), abs=0.004)


@pytest.mark.parametrize("seed", range(20))
def test_the_figures_are_the_papers_formula_with_ties_and_weights(seed):
    rows = answers(each_day=300, checked=0.3, seed=seed)
    rows = rows.with_columns(w=np.random.default_rng(seed).integers(0, 4, len(rows)))
    repeated = rows[np.repeat(np.arange(len(rows)), rows["w"])]

    def ppi(name):
        judge, human = repeated[name].to_numpy(), repeated[HUMAN[name]].to_numpy()
        seen = ~np.isnan(human)
        weight = np.cov(judge[seen], human[seen], ddof=0)[0, 1] / ((1 + seen.sum() / (~seen).sum()) * judge.var())
        return weight * judge[~seen].mean() + np.mean(human[seen] - weight * judge[seen])

    assert found(rows, BETTER, weight="w").value == pytest.approx(ppi("new") - ppi("old"))
    assert found(rows, OWN, weight="w", human=None).value == pytest.approx(repeated["new"].mean())


def test_a_judges_favourite_is_not_promoted_once_people_have_looked():
    assert found(answers(), BETTER, human=None).status == "pass"
    assert found(answers(), BETTER | {"metric": "mean_judge_grade"}).status == "pass"
    assert found(answers(), BETTER).status != "pass"
    assert "human grades" in found(answers(gain=0.4), BETTER).message
    assert found(answers(gain=0.4), BETTER).status == "pass"


def test_a_good_judge_narrows_the_interval_and_a_useless_one_does_not_widen_it():
    rows = answers()
    alone = found(rows.drop_nulls().with_columns(new="new_human"), OWN, human=None)
    useless = found(rows.with_columns(pl.col("new").shuffle(0)), OWN)

    assert np.ptp(found(rows, OWN).interval) < 0.7 * np.ptp(alone.interval)
    assert useless.interval == pytest.approx(alone.interval, abs=0.02)


def test_grades_that_all_agree_leave_room_for_one_that_does_not():
    rows = answers().with_columns(new=1, new_human=pl.when(pl.int_range(pl.len()) < 20).then(1))

    assert found(rows, OWN).interval[0] <= 0.025 ** (1 / 20)  # Clopper and Pearson's bound for 20 of 20.


def test_models_that_only_people_tell_apart_differ():
    rows = answers(gain=1, checked=0.2).with_columns(new="old")

    assert found(rows, BETTER).status == "pass"


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        ({"old_human": pl.lit(None)}, {}, "0 human grades"),
        ({"new_human": pl.when(pl.col("new_human").cum_count() < 10).then("new_human")}, {}, "9 human grades"),
        ({}, {"human": {"new": "new_human"}}, "0 human grades"),
        ({"new_human": pl.when(pl.col("new") < 4).then("new")}, {}, "no fair sample"),
        ({"old_human": "old", "new_human": "new"}, {"human": {"new": "new_human", "old": "old_humans"}}, "old_human"),
    ],
)
def test_the_judge_is_not_taken_at_its_word_where_people_cannot_correct_it(change, keys, words):
    finding = found(answers(gain=1).with_columns(**change), BETTER | {"require": "estimate"}, **keys)

    assert (finding.status, words in finding.message) == ("inconclusive", True), finding.message


def test_days_on_which_people_graded_nothing_are_no_evidence():
    rows = answers(0, 10, each_day=500, gain=1)
    first_day = rows.with_columns(pl.when(pl.col("day") == START).then(pl.col("new_human", "old_human")))

    assert [found(each, BETTER, time="day").status for each in (rows, first_day)] == ["pass", "inconclusive"]


def test_a_file_may_have_peoples_grades_only_at_its_end_but_none_in_words(tmp_path):
    rows = answers(each_day=30_000, checked=0.01).sort(pl.col("new_human").is_not_null())
    rows.write_csv(blank := tmp_path / "blank.csv")
    rows.write_csv(spelled := tmp_path / "spelled.csv", null_value="NA")
    worded = rows.with_columns(pl.col("new_human").cast(pl.String).replace("1.0", "wrong"))

    assert found(blank, OWN).value == found(spelled, OWN).value == pytest.approx(found(rows, OWN).value)
    assert "new_human is not a finite number" in found(worded, OWN).message


def test_peoples_grades_are_joined_by_id():
    rows = answers()
    labels = rows.select("answer_id", "new_human", "old_human").drop_nulls().reverse()

    report = mlgate.gate(NEW, GRADED | {"gate": [BETTER]}, rows.drop("new_human", "old_human"), OLD, labels=labels)

    assert report.findings[0].interval == pytest.approx(found(rows, BETTER).interval)


def test_a_models_answer_is_never_taken_for_its_grade(registry):
    policy = mlgate.load_policy(GRADED | {"model": "support", "gate": [OWN]})

    called = mlgate.gate(lambda rows: rows["new"], policy, answers())
    registered = gate_version(registry, policy, add_version(registry, "support"), data=served(answers())).report

    assert "A graded model is not run" in called.reason
    assert registered.findings[0].value == found(answers(), OWN).value


def test_dropping_a_row_does_not_start_the_attempts_anew(registry):
    policy = mlgate.load_policy(GRADED | {"model": "support", "gate": [OWN]})
    tried = (
        gate_version(registry, policy, add_prompt(registry, "support"), data=rows, candidate=NEW).report.attempt
        for rows in (answers(), answers()[1:], answers(1, 2))
    )

    assert list(tried) == [1, 2, 1]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"target": "y"}, "takes no `target`"),
        ({"task": "regression"}, "under `task: graded`"),
        ({"human": {"new": "human", "old": "human"}}, "named twice"),
        ({"human": "score"}, "named twice"),
        ({"gate": [BETTER | {"metric": "mae"}]}, "not for a policy with `task: graded`"),
        ({"gate": [BETTER | {"check": "beats_baseline"}]}, "baseline's grades"),
        ({"gate": [{"check": "calibration"}]}, "not for a policy with `task: graded`"),
        ({"monitor": [{"check": "label_drift"}]}, "needs a target"),
        ({"monitor": [WATCH], "human": {"new": "new_human"}}, "mean_judge_grade"),
    ],
)
def test_what_does_not_apply_is_refused_when_the_policy_loads(keys, words):
    with pytest.raises(PolicyError, match=words):
        mlgate.load_policy(GRADED | keys)


@pytest.mark.parametrize("metric", ["mean_grade", "mean_judge_grade"])
def test_slices_name_where_the_answers_are_poor(metric):
    check, rows = {"check": "slices", "metric": metric, "max_drop": 0.3}, answers(each_day=5000)
    lower = pl.col("new", "new_human") - (pl.col("topic") == "login").cast(int)

    poor = found(rows.with_columns(lower), check)

    assert found(rows, check).status == "pass"
    assert (poor.status, poor.details["where"]) == ("fail", {"topic": {"in": ["login"]}})


def test_a_poor_slice_that_people_never_saw_is_no_pass():
    is_rare = pl.col("new_human").is_null() & (pl.col("answer_id") % 20 == 0)
    rows = answers().with_columns(topic=pl.when(is_rare).then(pl.lit("rare")).otherwise("topic"))
    rows = rows.with_columns(new=pl.when(is_rare).then(1).otherwise("new"))

    finding = found(rows, {"check": "slices", "metric": "mean_grade", "max_drop": 0.3})

    assert (finding.status, "rare" in finding.message) == ("inconclusive", True)


@pytest.mark.parametrize("form", ["shadow", "pairs", "canary"])
def test_a_rollout_goes_by_people_and_not_by_the_judge(form):
    def verdict(**quality):
        windows, models = (answers(day, day + 1, each_day=600, **quality) for day in range(25)), (NEW, OLD)
        if form != "shadow":
            both = lambda rows: pl.concat([served(rows).with_columns(v=2), served(rows, "old").with_columns(v=1)])  # noqa: E731
            windows, models = map(canary if form == "canary" else both, windows), (Scored(version=2), Scored(version=1))
        rules = GRADED | {"time": "day", "scored_by": None if form == "shadow" else "v", "rollout": [BETTER]}
        report = roll_out(rules, windows, *models)
        assert report.findings[0].status != "error", problems(report)
        return report.verdict

    assert (verdict(gain=0.5), verdict(gain=-0.5, favour=1)) == ("pass", "fail")


def test_a_rollout_waits_for_peoples_grades():
    rows, rules = answers(0, 10, each_day=500, gain=0.6), GRADED | {"time": "day", "rollout": [BETTER]}
    unchecked, labels = rows.drop("new_human", "old_human"), rows.select("answer_id", "new_human", "old_human")

    waiting = mlgate.rollout(NEW, rules, unchecked, OLD)
    judged = mlgate.rollout(NEW, rules, unchecked, OLD, labels=labels.drop_nulls(), history=[waiting])

    assert (waiting.verdict, waiting.labels.state, judged.verdict) == ("hold", "awaited", "pass")


@pytest.mark.parametrize(("metric", "ending"), [("mean_judge_grade", "expired"), ("mean_grade", "staged")])
def test_rollout_for_runs_without_peoples_grades_unless_a_check_waits_for_them(registry, metric, ending):
    checks = [BETTER | {"metric": metric}]
    rules = GRADED | {"target": None, "features": None, "time": "day", "promotion": {"rollout_for": "1d"}}
    project = staged(registry, **rules, rollout=checks)
    days = (answers(day, day + 1, each_day=300, favour=0).drop("new_human", "old_human") for day in range(3))

    states = [period(project, rows, candidate=NEW, champion=OLD).state for rows in days]

    assert states == ["staged", "staged", ending]


def test_a_window_is_not_done_with_while_only_one_models_human_grades_have_come():
    rows, rules = answers(each_day=300, checked=1), GRADED | {"rollout": [BETTER]}

    one, both = (mlgate.rollout(NEW, rules, each, OLD).labels for each in (rows.drop("old_human"), rows))

    assert (one.state, one.count, both.count) == ("partial", 300, 600)


@pytest.mark.parametrize("each_day", [200, 6000])
def test_every_stage_starts_from_the_same_figure(each_day):
    rows = answers(0, 7, each_day=each_day)
    checks = [OWN, BETTER, BETTER | {"check": "beats_baseline", "baseline": {"score": "old"}}]
    rules = GRADED | {"time": "day", "gate": checks, "rollout": checks, "monitor": [WATCH]}

    gated, rolled = mlgate.gate(NEW, rules, rows, OLD).findings, mlgate.rollout(NEW, rules, rows, OLD).findings
    (monitored,) = mlgate.monitor(served(rows), rules, served(answers(7, 14, each_day=200))).findings

    assert [each.value for each in rolled] == pytest.approx([each.value for each in gated])
    assert (monitored.value, *monitored.interval) == pytest.approx((gated[0].value, *gated[0].interval))


def test_monitoring_sees_a_loss_that_the_judge_misses_and_does_without_people_where_it_can(tmp_path):
    rules = GRADED | {"time": "day", "monitor": [WATCH, WATCH | {"metric": "mean_judge_grade"}]}
    mlgate.profile(answers(0, 21, each_day=500), rules, NEW).save(tmp_path)
    days = answers(21, 27), answers(27, 28, checked=0), answers(28, 30, gain=-0.8, favour=1.1)
    live = served(pl.concat(days))

    result = mlgate.backtest(live.drop("score_human"), rules, tmp_path, labels=live.drop("score").drop_nulls())

    statuses = [[each.status for each in report.findings] for report in result.reports]
    assert statuses == [["pass", "pass"]] * 6 + [["inconclusive", "pass"]] + [["fail", "pass"]] * 2
    assert result.alerts[0].window == result.reports[7].window.key


def test_a_corrected_window_is_not_compared_with_an_uncorrected_reference():
    rules = GRADED | {"monitor": [WATCH]}
    reference = mlgate.profile(served(answers()), rules | {"human": None})

    assert "`human` has changed" in mlgate.monitor(served(answers(1, 2)), rules, reference).reason


@pytest.fixture
def files(registry, command, tmp_path):  # noqa: F811
    """Version 1 of a prompt is the champion, version 2 is better, and the policy is the one that `init` writes."""
    answers(0, 14, each_day=300, gain=0.5).write_csv(tmp_path / "test.csv")
    canary(answers(14, 40, each_day=600, gain=0.5)).write_csv(tmp_path / "live.csv")
    served(answers(40, 41, gain=-0.5)).with_columns(v=2).write_csv(tmp_path / "worse.csv")
    people = "--human", "new=new_human", "--human", "old=old_human"
    code, written, complaint = command("init", tmp_path / "test.csv", "--model", "support", "--task", "graded", *people)
    assert code == 0, complaint
    rules = yaml.safe_load(written)
    assert (rules["id"], rules["time"]) == ("answer_id", "day")
    assert mlgate.validate(answers(50, 53, gain=0.5), rules).verdict == "pass"
    rules |= {"human": HUMAN, "scored_by": "v", "rollout": [BETTER]}
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(rules))
    add_prompt(registry, "support", alias="champion")
    add_prompt(registry, "support", "Answer kindly: {{question}}")
    return {path.stem: path for path in tmp_path.iterdir()}


def test_the_commands_take_a_prompt_from_the_gate_to_an_alert_and_back(files, command, registry, tmp_path):  # noqa: F811
    def run(*arguments):
        code, shown, complaint = command(*arguments, "--policy", files["policy"])
        assert code in (0, 1), complaint
        return code, shown

    gate = "gate", "--data", files["test"], "--candidate-score", "new", "--champion-score", "old"
    assert run(*gate)[0] == run(*gate, "--version", 2, "--dry-run")[0] == 0
    assert run(*gate, "--version", 2, "--promote", "--html", page := tmp_path / "gate.html")[0] == 0
    assert "<svg" in page.read_text()
    code, shown = run("rollout", files["live"])
    assert (code, registry.model("support").aliases) == (0, {"champion": 2}), shown
    code, shown = run("monitor", files["worse"], "--json")
    assert "performance" in [each["check"] for each in json.loads(shown)["findings"] if each["status"] == "fail"]
    assert (run("card", "--html", page)[0], "human grades" in page.read_text()) == (0, True)
    assert run("rollback", "--reason", "It got worse.")[0] == 0
    assert registry.model("support").aliases == {"champion": 1}


def test_the_operators_do_so_too(files, run_dag):
    when = datetime.combine(START + timedelta(41), datetime.min.time(), UTC)

    run = run_dag("graded", when, **{name: files[name] for name in ("policy", "test", "live", "worse")})

    assert run.states == {"gate": "success", "promote": "success", "rollout": "success", "monitor": "failed"}
    assert run.returned("rollout")["state"] == "promoted"
    assert "mlgate/support/champion" in dict(run.events)
