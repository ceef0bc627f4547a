import re
import subprocess
import sys

import pytest


def demo(folder):
    command = [sys.executable, "-m", "mlgate", "demo", "--folder", folder]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
def test_the_demo_tells_its_story_again_in_a_folder_that_it_used_before(tmp_path):
    for _ in range(2):
        ran = demo(tmp_path)

        assert (ran.returncode, ran.stderr) == (0, "")
        assert "Traceback" not in ran.stdout
        outcomes = re.findall(r"^  ([A-Z]{4}) (.*?)[.;]", ran.stdout, flags=re.MULTILINE)
        assert outcomes == [
            ("FAIL", "Stopped before training"),
            ("PASS", "Version 1 is promoted"),
            ("HOLD", "Version 2 is refused"),
            ("FAIL", "Version 3 is refused"),
            ("FAIL", "Version 4 is refused"),
            ("PASS", "Version 5 is promoted"),
            ("PASS", "Nobody is disturbed"),
            ("WARN", "Mail: [warn] churn: feature_drift failed"),
            ("FAIL", "Mail: [block] churn: concept_drift failed"),
        ]


def test_the_demo_leaves_someone_elses_folder_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("Years of work.")

    assert demo(tmp_path).returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
