"""One registered model, whose verdicts are dictated by the test instead of measured."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count

from mlgate.checks.base import Check
from mlgate.judge import Finding
from mlgate.policy import Policy, load_policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.problem_store import timelines
from mlgate.report import DataSummary, Report
from mlgate.workflows.gate.recording import Recording
from mlgate.workflows.promotion.challengers import Challengers, Judgement, release
from mlgate.workflows.promotion.champions import history
from mlgate.workflows.promotion.promote import promote, rollback
from mlgate.workflows.promotion.standing import Candidacy, answer, standing
from tests.registry_fixtures import add_version

STATUS = {"pass": "pass", "hold": "inconclusive", "fail": "fail", "error": "error"}
WRITES = {
    "tracking": ("create_experiment", "create_run", "log_batch", "log_param", "update_run_info"),
    "models": (
        *("set_registered_model_alias", "delete_registered_model_alias"),
        *("set_registered_model_tag", "set_model_version_tag"),
    ),
}
_runs = count()


class Dictated(Check):
    stage = "gate"
    check: str = "dictated"
    strictness: int = 0


def task(run=None):
    """A task of a DAG run: a new one, unless the run is named."""
    return Actor(user="airflow", dag_id="release", run_id=run or f"run-{next(_runs)}", task_id="task")


@dataclass(frozen=True)
class Project:
    registry: Registry
    policy: Policy

    @classmethod
    def start(cls, registry, model="churn", versions=0):
        project = cls(registry, load_policy({"model": model, "gate": [Dictated()]}))
        for _ in range(versions):
            project.add()
        return project

    def under(self, **keys):
        """The same model, with some of the policy's keys changed."""
        return replace(self, policy=load_policy({"model": self.policy.model, "gate": self.policy.gate} | keys))

    def rolling(self, **promotion):
        return self.under(target="y", rollout=[{"check": "beats_champion", "metric": "brier"}], promotion=promotion)

    def add(self, alias=None):
        return add_version(self.registry, self.policy.model, alias=alias)

    def begin_gate(self, version, data="test", actor=None):
        recording = Recording(Candidacy(self.registry, self.policy, version, actor), only=None)
        recording.claim_attempt(data)
        return recording

    def end_gate(self, recording, outcome="pass"):
        identity = self.policy.gate[0].identity
        report = Report(
            stage="gate",
            model=self.policy.model,
            findings=[Finding(check="dictated", status=STATUS[outcome], message=f"A {outcome}.", identity=identity)],
            rules_hash=self.policy.rules_hash("gate"),
            data=DataSummary(source="test", columns={}, rows=1, fingerprint=recording.fingerprint),
            attempt=recording.attempt,
        )
        return recording.finish(report).report

    def gate(self, version, outcome="pass", data="test", actor=None):
        return self.end_gate(self.begin_gate(version, data, actor), outcome)

    def release(self, actor=None):
        """Register, gate and promote a version."""
        version = self.add()
        self.gate(version)
        self.promote(version, actor=actor)
        return version

    def submit(self, version=None, **options):
        """The promote step under a policy with a rollout; by default, for a new version that has passed."""
        if version is None:
            self.gate(version := self.add())
        return release(self.registry, self.policy, version, **options)

    def contest(self, guard=False):
        lineup = Challengers(self.registry, self.policy, None).look()
        return lineup.guard(datetime.now(UTC)) if guard else lineup.challenge

    def judge(self, verdict, contest=None, overdue=False, actor=None):
        """End a period with this verdict, and return the turns."""
        challengers, contest = Challengers(self.registry, self.policy, actor), contest or self.contest()
        challengers.conclude(Judgement(contest, verdict, f"A {verdict}.", datetime.now(UTC), overdue))
        challengers.follow_up()
        return [(turn.state, turn.version) for turn in challengers.turns if turn.title]

    def aliases(self):
        return dict(self.registry.model(self.policy.model).aliases)

    def standing(self, version):
        return standing(self.registry, self.policy, version)

    def approve(self, version, reason="Looks right.", **options):
        return answer(self.registry, self.policy, version, "approve", reason=reason, **options)

    def decline(self, version, reason="Not now.", **options):
        return answer(self.registry, self.policy, version, "decline", reason=reason, **options)

    def promote(self, version, **options):
        return promote(self.registry, self.policy, version, **options)

    def rollback(self, **options):
        return rollback(self.registry, self.policy, **options)

    def move_by_hand(self, version):
        self.registry.set_alias(self.policy.model, self.policy.alias, version)

    def champion(self):
        return self.registry.model(self.policy.model).aliases.get(self.policy.alias)

    def history(self):
        return [(entry.action, entry.version) for entry in history(self.registry, self.policy)]

    def watched(self, before_write):
        """The same project on a connection of its own, which calls `before_write(name)` ahead of each write."""
        registry = Registry(self.registry.address, artifact_location=self.registry.artifact_location)
        for store, writes in WRITES.items():
            setattr(registry, store, _Watched(getattr(self.registry, store), writes, before_write))
        return replace(self, registry=registry)

    def dying(self, writes, die=None):
        """The same project in a process that dies once it has made so many writes."""
        made = count()

        def before_write(name):
            if next(made) >= writes:
                if die:
                    die()
                raise Killed

        return self.watched(before_write)


class Killed(BaseException):
    """Passes every handler, as a kill would."""


class _Watched:
    def __init__(self, store, writes, before_write):
        self._store, self._writes, self._before_write = store, writes, before_write

    def __getattr__(self, name):
        if name in self._writes:
            self._before_write(name)
        return getattr(self._store, name)


def open_problems(registry):
    """By the models' recorded names."""
    found = {}
    for (model, _), record in timelines(registry).items():
        found.setdefault(model, []).extend(problem for problem in record.problems.values() if problem.is_open)
    return found
