import re
import subprocess
import sys

import pytest

from mlgate.registry.connection import Registry
from mlgate.registry.ledger import Ledger
from mlgate.workflows.histories import Histories
from mlgate.workflows.status import statuses


def demo(folder):
    command = [sys.executable, "-m", "mlgate", "demo", "--folder", folder]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
def test_the_demo_tells_its_story_again_in_a_folder_that_it_used_before(tmp_path):
    for _ in range(2):
        ran = demo(tmp_path)

        assert (ran.returncode, ran.stderr) == (0, "")
        assert "Traceback" not in ran.stdout
        outcomes = re.findall(r"^  ([A-Z]{4}) (.*?)(?:[.;,]|: it)", ran.stdout, flags=re.MULTILINE)
        assert outcomes == [
            ("FAIL", "Stopped before training"),
            ("PASS", "Version 1 is promoted"),
            ("HOLD", "Version 2 is refused"),
            ("FAIL", "Version 3 is refused"),
            ("FAIL", "Version 4 is refused"),
            ("PASS", "Version 5 is promoted"),
            ("PASS", "Nobody is disturbed"),
            ("WARN", "Mail: [warning] churn v5: tenure has moved down"),
            ("FAIL", "Mail: [urgent] churn v5: Where contract is two year"),
        ]

    registry = Registry(f"sqlite:///{tmp_path / 'mlflow.db'}")
    standing = {each.name: [concern.state for concern in each.attention] for each in statuses(registry)}
    ledger = Ledger(registry, "late-payment").read()
    history = Histories(registry, "late-payment", ledger=ledger).of("main")
    assert (standing["late-payment"], "data-use" in standing) == (["waiting", "warning"], True)
    assert history.windows[-1].position - history.windows[0].position == 181 * 86_400
    assert [(each.version, each.outcome) for each in history.rollouts] == [(2, "promoted")]
    assert [each.until is not None for each in history.episodes if each.is_urgent] == [True]


def test_the_demo_leaves_someone_elses_folder_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("Years of work.")

    assert demo(tmp_path).returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
