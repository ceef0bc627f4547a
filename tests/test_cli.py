import json
import os
import subprocess
import sys

import pytest

from mlgate.cli import main
from mlgate.demo.customers import break_export, make_customers
from tests import churn
from tests.registry.project import Project, task
from tests.registry_fixtures import add_version
from tests.servers import free_port


@pytest.fixture
def mlgate(monkeypatch, capsys):
    """Runs the command, and gives its exit code and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mlgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def policy(tmp_path):
    return churn.write_policy(tmp_path)


def test_validate_exits_by_its_verdict_and_prints_only_json_on_request(mlgate, policy, tmp_path):
    rows = make_customers(500, seed=1)
    good, bad = (
        churn.write_rows(tmp_path / "good.csv", rows),
        churn.write_rows(tmp_path / "bad.csv", break_export(rows)),
    )

    code, shown, _ = mlgate("validate", good, "--policy", policy)
    assert (code, shown.split()[0]) == (0, "PASS")

    code, shown, _ = mlgate("validate", bad, "--policy", policy, "--json")
    assert (code, json.loads(shown)["findings"][0]["value"]) == (1, 500 // 25)


def test_a_refit_is_promoted_on_test_rows_whose_labels_are_kept_apart(mlgate, registry, policy, tmp_path):
    rows = make_customers(8000, seed=2)
    data = churn.write_rows(tmp_path / "rows.csv", rows.drop(columns="churned"))
    labels = churn.write_rows(tmp_path / "labels.csv", rows[["customer_id", "churned"]])
    gate = "gate", "--policy", policy, "--data", data, "--labels", labels, "--version"
    original, refit = (add_version(registry, "churn", churn.good_model()) for _ in range(2))

    assert mlgate(*gate, refit, "--refit-of", original, "--promote")[0] == 2
    assert mlgate(*gate, original)[0] == 0
    assert mlgate(*gate, refit, "--refit-of", original, "--promote")[0] == 0
    assert registry.model("churn").aliases == {"champion": refit}
    assert "As the refit of version 1" in mlgate("history", "--policy", policy)[1].splitlines()[-1]


def test_a_models_life_through_the_command(mlgate, registry, policy, tmp_path):
    data = churn.write_test_rows(tmp_path)
    for model in (churn.fair_model(), churn.fair_model(), churn.good_model()):
        add_version(registry, "churn", model)

    codes = [
        mlgate("gate", "--policy", policy, "--version", number, "--data", data, "--promote")[0] for number in (1, 2, 3)
    ]
    assert (codes, registry.model("churn").aliases) == ([0, 1, 0], {"champion": 3})

    drifted = churn.write_rows(tmp_path / "window.csv", make_customers(2000, seed=5, newcomers=True))
    code, shown, _ = mlgate("monitor", drifted, "--policy", policy, "--json")
    assert (code, [found["subject"] for found in json.loads(shown)["findings"] if found["status"] == "fail"]) == (
        1,
        ["tenure"],
    )

    assert mlgate("rollback", "--policy", policy)[0] == 0
    assert mlgate("gate", "--policy", policy, "--version", 3, "--data", data, "--promote")[0] == 1
    assert registry.model("churn").aliases == {"champion": 1}
    assert mlgate("approve", "--policy", policy, "--version", 3, "--reason", "The outage was elsewhere.")[0] == 0

    entries = json.loads(mlgate("history", "--policy", policy, "--json")[1])
    assert [(entry["action"], entry["version"]) for entry in entries] == [
        *[("pass", 1), ("promote", 1), ("reject", 2), ("pass", 3), ("promote", 3)],
        *[("rollback", 1), ("pass", 3), ("approve", 3), ("promote", 3)],
    ]
    assert "The outage was elsewhere." in mlgate("history", "--policy", policy)[1]


def test_the_reasons_in_the_history_line_up_whoever_acted(mlgate, registry, tmp_path):
    project = Project.start(registry)
    for actor in (task(), None):
        project.gate(project.add(), "pass", actor=actor)

    first, second = mlgate("history", "--policy", churn.write_policy(tmp_path))[1].splitlines()

    assert first.index("1 of 1 finding") == second.index("1 of 1 finding")


def test_lint_counts_the_checks_of_every_stage(mlgate, tmp_path):
    policy = churn.write_policy(tmp_path, rollout=[{"check": "beats_champion", "metric": "brier"}])

    assert ": 7 checks, no mistakes." in mlgate("lint", policy)[1]


def test_where_approval_is_always_wanted_a_pass_is_not_enough(mlgate, registry, tmp_path):
    policy = churn.write_policy(tmp_path, promotion={"approval": "always", "approvers": ["risk-officer"]})
    add_version(registry, "churn", churn.fair_model())

    gated = mlgate("gate", "--policy", policy, "--version", 1, "--data", churn.write_test_rows(tmp_path), "--promote")
    approved = mlgate("approve", "--policy", policy, "--version", 1, "--reason", "Trust me.")

    assert (gated[0], approved[0], registry.model("churn").aliases) == (1, 1, {})


def test_a_model_in_production_can_be_monitored_once_it_is_adopted(mlgate, registry, policy, tmp_path):
    add_version(registry, "churn", churn.fair_model(), alias="champion")
    window = churn.write_rows(tmp_path / "window.csv", make_customers(1000, seed=5))

    code, _, complaint = mlgate("monitor", window, "--policy", policy)
    assert (code, "mlgate adopt" in complaint) == (2, True)

    assert mlgate("adopt", "--policy", policy, "--reference", churn.write_test_rows(tmp_path))[0] == 0
    assert mlgate("monitor", window, "--policy", policy)[0] == 0


def test_monitoring_against_a_reference_needs_no_registry(mlgate, policy, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    window = churn.write_rows(tmp_path / "window.csv", make_customers(1000, seed=5, newcomers=True))

    assert mlgate("monitor", window, "--policy", policy, "--reference", churn.write_test_rows(tmp_path))[0] == 1


def test_lint_names_each_bad_file(mlgate, policy, tmp_path):
    (tmp_path / "bad.yaml").write_text("target: y\ngate:\n  - {check: beats_champoin}\n")

    assert mlgate("lint", policy)[0] == 0
    code, _, complaint = mlgate("lint", policy, tmp_path / "bad.yaml")
    assert (code, "bad.yaml, line 3" in complaint) == (2, True)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("policy", "There is no key 'traget'"), ("file", "nowhere.csv"), ("server", "cannot be reached")],
)
def test_what_cannot_run_is_one_sentence_and_promotes_nothing(registry, tmp_path, fault, cause):
    add_version(registry, "churn", churn.fair_model())
    policy = churn.write_policy(tmp_path, **({"traget": "y"} if fault == "policy" else {}))
    data = tmp_path / "nowhere.csv" if fault == "file" else churn.write_test_rows(tmp_path)
    down = {"MLFLOW_TRACKING_URI": f"http://me:s3cr3t@127.0.0.1:{free_port()}"} if fault == "server" else {}

    command = ["gate", "--policy", policy, "--version", "1", "--data", data, "--promote"]
    ran = subprocess.run(
        [sys.executable, "-m", "mlgate", *command], env=os.environ | down, capture_output=True, text=True
    )

    assert (ran.returncode, ran.stdout, len(ran.stderr.splitlines())) == (2, "", 1), ran.stderr
    assert cause in ran.stderr
    assert "s3cr3t" not in ran.stderr
    assert registry.model("churn").aliases == {}


def test_a_recorded_windows_page_draws_the_windows_before_it(mlgate, registry, tmp_path):
    policy = churn.write_policy(tmp_path, monitor=[{"check": "performance", "metric": "roc_auc"}])
    add_version(registry, "churn", churn.fair_model(), alias="champion")
    mlgate("adopt", "--policy", policy, "--reference", churn.write_test_rows(tmp_path))

    for day in (1, 3, 2):
        rows = churn.write_rows(tmp_path / f"{day}.csv", churn.logged(make_customers(500, seed=day)))
        mlgate("monitor", rows, "--policy", policy, "--window", f"2026-03-0{day}", "--html", tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text()
    assert "2 windows, 1 Mar to 2 Mar 2026" in page


def test_a_refusal_names_the_option_that_settles_it(mlgate, policy, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (rows := tmp_path / "rows.csv").write_text("1,0\n2,1\n3,0\n")
    options = {
        "--policy": ["init", rows, "--target", "y"],
        "--reference": ["monitor", rows, "--policy", policy],
        "--promote": ["gate", "--policy", policy, "--version", 1, "--data", rows, "--reference", rows],
    }

    for option, command in options.items():
        code, _, complaint = mlgate(*command)
        assert (code, option in complaint) == (2, True)


def test_init_prints_a_policy_that_the_next_batch_passes(mlgate, tmp_path):
    sample, batch = (churn.write_rows(tmp_path / f"{seed}.csv", make_customers(3000, seed)) for seed in (1, 2))

    (tmp_path / "own.yaml").write_text(mlgate("init", sample, "--target", "churned", "--retraining")[1])

    assert mlgate("lint", tmp_path / "own.yaml")[0] == 0
    assert mlgate("validate", batch, "--policy", tmp_path / "own.yaml", "--html", tmp_path / "page.html")[0] == 0
    assert "monthly_charges" in (tmp_path / "page.html").read_text()


def test_a_champion_that_fails_the_gate_is_a_failure_though_there_is_nothing_to_move(mlgate, registry, tmp_path):
    policy = churn.write_policy(tmp_path, gate=[{"check": "metric", "metric": "roc_auc", "min": 0.99}])
    add_version(registry, "churn", churn.fair_model(), alias="champion")

    code, shown, _ = mlgate(
        "gate", "--policy", policy, "--version", 1, "--data", churn.write_test_rows(tmp_path), "--promote"
    )

    assert (code, shown.split()[0], "already the champion" in shown) == (1, "FAIL", True)


def test_names_in_any_language_are_printed_whatever_the_locale(tmp_path):
    (tmp_path / "rows.csv").write_text("年齢\n31\n", encoding="utf-8")
    (tmp_path / "policy.yaml").write_text("data: [{check: not_null, columns: [年齢]}]", encoding="utf-8")
    command = [sys.executable, "-m", "mlgate", "validate", "rows.csv", "--policy", "policy.yaml"]

    ran = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)

    assert ran.returncode == 0
    assert "none where 年齢 is blank" in ran.stdout.decode()


def test_a_misplaced_url_is_not_repeated_with_its_password(mlgate, policy):
    code, _, said = mlgate("validate", "rows.csv", "postgresql://ana:opensesame@127.0.0.1/shop#t", "--policy", policy)

    assert code == 2
    assert "extra argument" in said
    assert "opensesame" not in said
