"""What a window asks of MLflow."""

from unittest.mock import patch

import requests

from mlgate.demo.customers import make_customers
from mlgate.registry.connection import Registry
from mlgate.registry.recent import read_recent
from mlgate.registry.runs import load_report
from tests.workflows.monitoring.production import Production


def test_a_quiet_window_makes_at_most_25_requests_however_many_came_before(mlflow_url, tmp_path):
    production, counts = Production(Registry(mlflow_url), tmp_path, model="counted"), []
    for number in range(1, 7):
        production.registry = Registry(mlflow_url)
        with patch.object(requests.Session, "send", autospec=True, side_effect=requests.Session.send) as send:
            production.run(number, pager_down=True)
        counts.append(send.call_count)

    assert production.last.is_quiet
    # A new process also asks once what the server can do.
    assert 0 < counts[-1] == counts[-2] <= 25 - 1, [call.args[1].path_url for call in send.call_args_list]


def test_the_copy_of_recent_reports_holds_none_that_was_judged_again_and_is_mended(production, tmp_path):
    def copied():
        found = read_recent(production.registry, production.monitoring.store.files, windows := production.windows())
        assert all(report == load_report(production.registry, run_id) for run_id, report in found.items())
        return sorted(int(stored.window[8:10]) for stored in windows if stored.run_id in found)

    for number in range(1, 5):
        production.run(number)
    assert copied() == [1, 2, 3]

    production.run(2, make_customers(700, seed=99), today=5)
    assert copied() == [1, 3]

    next(tmp_path.glob("**/recent-reports.*")).write_text("damaged")
    production.run(5)
    assert copied() == [1, 2, 3, 4]
