import mlgate
from benchmarks.everything.__main__ import LARGE, MEDIUM, STAGES, complaints
from benchmarks.everything.inputs import SHAPES, Inputs
from benchmarks.everything.jobs import Cost
from mlgate.policy.catalogue import built_in_checks


def test_every_check_has_a_valid_entry(tmp_path):
    checks = [(stage, name) for stage in STAGES for name in built_in_checks(stage)]

    policy = mlgate.load_policy(Inputs(SHAPES["plain"], 0, tmp_path).policy(checks))

    assert [(stage, check.check) for stage in STAGES for check in policy.checks(stage)] == checks


def test_only_growth_beyond_the_rows_is_flagged():
    large = {"linear": Cost(10, 10, 1000), "slow": Cost(100, 100, 1000), "hungry": Cost(10, 10, 5000)}
    costs = {("plain", MEDIUM, name): Cost(1, 1, 100) for name in large}

    assert list(complaints(costs | {("plain", LARGE, name): cost for name, cost in large.items()})) == [
        "slow on plain: cpu grew 100 times for 10 times the rows.",
        "hungry on plain: megabytes grew 50 times for 10 times the rows.",
    ]
