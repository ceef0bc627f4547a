import pytest

from mlgate.registry.connection import Registry
from tests.registry.project import Project
from tests.registry.races import RACERS, kill_between_all_writes, race, race_has_one_winner, race_turns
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


def test_racing_for_each_turn_of_a_rollout_makes_it_once(server):
    project = Project.start(server, "raced-rollout").rolling(guard_for="1d")
    project.submit()
    versions = [project.add() for _ in range(4)]
    for version in versions:
        project.gate(version)

    told = race_turns(project, [("submit", version) for version in versions])
    first = project.aliases()["challenger"]
    *older, newest = (version for version in versions if version != first)
    assert told == [("staged", first), *(("waiting", version) for version in (*older, newest))]

    told = race_turns(project, [("judge", verdict, project.contest()) for verdict in ("pass", "fail") * 2])
    champion = project.champion()
    assert project.aliases() == {"champion": champion, "challenger": newest}
    assert (champion, told) in [
        (first, [("promoted", first), ("staged", newest)]),
        (1, [("staged", newest), ("withdrawn", first)]),
    ]

    project.judge("pass")
    assert race_turns(project, [("judge", "fail", project.contest(guard=True))] * 4) == [("rolled_back", newest)]
    assert project.aliases() == {"champion": champion}


def test_a_promotion_killed_between_any_two_writes_is_completed_by_its_retry(server):
    assert kill_between_all_writes(server, "killed", gates=1) == 3


@pytest.mark.slow
def test_so_is_one_that_is_killed_while_it_starts_a_page(server, small_pages):
    # With the champion found and one attempt, two results fill the page, so the promotion must also start the next.
    assert kill_between_all_writes(server, "killed-turning", gates=2) == 8
