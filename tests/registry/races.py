"""Processes that race to promote, or are killed while they do, on a real server."""

import multiprocessing
import os
import signal
from contextlib import suppress

from mlgate.registry.connection import Registry
from mlgate.registry.rules import NotAllowedError
from tests.registry.project import Project, task

RACERS = 8

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "mlgate.registry.stores"])


def _contend(url, model, version, gate, barrier, outcomes):
    project = Project.start(Registry(url), model)
    barrier.wait()
    try:
        attempt = project.gate(version, data=gate).attempt if gate else None
    finally:
        barrier.wait()
    changed = False
    with suppress(NotAllowedError):
        changed = project.promote(version, actor=task(f"racer-{os.getpid()}")).changed
    outcomes.put((version, attempt, changed))


def race(project, versions, gate=None):
    """Promote each version from a process of its own, all at once; with `gate`, first gate them so on that data.

    Returns the versions whose process believes that it won, and the attempt numbers.
    """
    barrier, outcomes = _processes.Barrier(len(versions), timeout=200), _processes.Queue()
    place = project.registry.address, project.policy.model
    racers = [_processes.Process(target=_contend, args=(*place, v, gate, barrier, outcomes)) for v in versions]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * len(racers)
    results = [outcomes.get() for _ in racers]
    return [version for version, _, changed in results if changed], [attempt for _, attempt, _ in results]


def race_has_one_winner(project):
    """Eight new versions race through the gate and for the alias. On a new model they also race to start the ledger."""
    versions = [project.add() for _ in range(RACERS)]
    winners, attempts = race(project, versions, gate=f"data-{versions[0]}")
    promoted = [version for action, version in project.history() if action == "promote" and version in versions]
    return winners == promoted == [project.champion()] and sorted(attempts) == list(range(1, RACERS + 1))


def _take_a_turn(url, model, method, arguments, barrier, outcomes):
    project = Project.start(Registry(url), model).rolling(guard_for="1d")
    barrier.wait()
    outcome = getattr(project, method)(*arguments, actor=task(f"racer-{os.getpid()}"))
    outcomes.put([(turn.state, turn.version) for turn in outcome.turns] if method == "submit" else outcome)


def race_turns(project, calls):
    """Make each call, such as `("judge", "pass", contest)`, from a process of its own. Returns all that is told."""
    barrier, outcomes = _processes.Barrier(len(calls), timeout=200), _processes.Queue()
    place = project.registry.address, project.policy.model
    racers = [_processes.Process(target=_take_a_turn, args=(*place, c[0], c[1:], barrier, outcomes)) for c in calls]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * len(racers)
    return sorted(turn for _ in racers for turn in outcomes.get())


def _promote_and_die(url, model, version, writes):
    project = Project.start(Registry(url), model).dying(writes, die=lambda: os.kill(os.getpid(), signal.SIGKILL))
    project.promote(version, actor=task("killed"))


def kill_between_all_writes(registry, name, gates):
    """Kill a promotion before each of its writes in turn, retry it, and return how many writes it has."""
    for writes in range(99):
        project = Project.start(registry, f"{name}-{writes}")
        old, new = project.add(alias="champion"), project.add()
        for _ in range(gates):
            project.gate(new)
        process = _processes.Process(target=_promote_and_die, args=(registry.address, f"{name}-{writes}", new, writes))
        process.start()
        process.join()
        if process.exitcode == 0:
            return writes

        assert process.exitcode == -signal.SIGKILL
        assert project.champion() in (old, new)
        assert project.promote(new, actor=task("killed")).changed
        assert project.champion() == new
        assert project.history().count(("promote", new)) == 1
    raise AssertionError("The promotion never finished.")
