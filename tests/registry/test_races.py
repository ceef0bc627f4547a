import pytest

from mlgate.registry.connection import Registry
from tests.registry.project import Project
from tests.registry.races import RACERS, kill_between_all_writes, race, race_has_one_winner
from tests.servers import mlflow_server, postgres


@pytest.fixture(scope="module")
def postgres_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("postgres")
    with postgres(folder) as database, mlflow_server(folder, database) as url:
        yield url


@pytest.fixture(params=["mlflow_url", pytest.param("postgres_url", marks=pytest.mark.slow)])
def server(request):
    return Registry(request.getfixturevalue(request.param))


def test_of_eight_racing_for_the_first_promotion_one_wins(server):
    assert race_has_one_winner(Project.start(server, "raced-first"))


def test_of_eight_promoting_the_same_version_one_reports_the_change(server):
    project = Project.start(server, "raced-same")
    project.release()
    version = project.add()
    project.gate(version)

    assert race(project, [version] * RACERS)[0] == [version] == [project.champion()]


def test_a_promotion_killed_between_any_two_writes_is_completed_by_its_retry(server):
    assert kill_between_all_writes(server, "killed", gates=1) == 3


@pytest.mark.slow
def test_so_is_one_that_is_killed_while_it_starts_a_page(server, small_pages):
    # With the champion found and one attempt, two results fill the page, so the promotion must also start the next.
    assert kill_between_all_writes(server, "killed-turning", gates=2) == 8
