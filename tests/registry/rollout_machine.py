"""Random lives of challengers, checked against an account of the contract that never reads the ledger."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from mlgate.registry.rules import NotAllowedError
from tests.registry.project import Killed, task


class RolloutMachine:
    """After each step, which may die and be tried again, both aliases must be exactly where the contract has them."""

    def __init__(self, project, seed):
        self.random, self.always, self.seen = random.Random(seed), seed % 2 == 1, Counter()
        self.project = project.rolling(guard_for="1d", approval="always" if self.always else "never")
        self.line, self.paused, self.guarded = [project.add(alias="champion")], False, False
        self.staged, self.waiting, self.has_won = None, [], False
        self.versions, self.contests = [], []

    def run(self, steps):
        moves = {self.submit: 7, self.judge: 9, self.approve: 4, self.guard: 5, self.submit_again: 2}
        moves |= {self.judge_late: 2, self.go_round: 1, self.rollback: 1, self.remove_by_hand: 1}
        for step in self.random.choices(list(moves), list(moves.values()), k=steps):
            step()
            expected = {"champion": self.line[-1]} | ({"challenger": self.staged} if self.staged else {})
            assert self.project.aliases() == expected, step.__name__
        return self.seen

    def until_done(self, method, *arguments, **options):
        actor = task()
        with suppress(NotAllowedError):
            try:
                getattr(self.project.dying(self.random.randrange(9)), method)(*arguments, actor=actor, **options)
            except Killed:
                self.seen["crash"] += 1
                getattr(self.project, method)(*arguments, actor=actor, **options)

    def end(self, how):
        self.seen[how] += 1
        if how == "promoted":
            self.line, self.paused, self.guarded = [*self.line, self.staged], False, True
        self.staged, self.waiting, self.has_won = max(self.waiting, default=None), [], False

    def go_back(self):
        self.line, self.paused, self.guarded, self.has_won = self.line[:-1], True, False, False

    def submit(self):
        version, outcome = self.project.add(), self.random.choice(["pass", "pass", "pass", "hold", "fail"])
        self.versions.append(version)
        self.project.gate(version, outcome)
        self.until_done("submit", version)
        if outcome == "pass":
            self.seen["waiting" if self.staged else "staged"] += 1
            self.waiting += [version] if self.staged else []
            self.staged = self.staged or version

    def submit_again(self):
        if self.versions:
            self.until_done("submit", self.random.choice(self.versions[-5:]))

    def judge(self):
        contest = self.project.contest()
        assert (contest and (contest.candidate, contest.champion)) == (self.staged and (self.staged, self.line[-1]))
        if not contest:
            return
        self.contests.append(contest)
        verdict, overdue = self.random.choice(["pass", "pass", "hold", "hold", "fail"]), self.random.random() < 0.8
        self.until_done("judge", verdict, contest, overdue)
        self.has_won |= verdict == "pass"
        if verdict == "fail":
            self.end("withdrawn")
        elif self.has_won and not (self.always or self.paused):
            self.end("promoted")
        elif overdue and not self.has_won:
            self.end("expired")

    def judge_late(self):
        """With evidence from a contest that is over."""
        live = self.project.contest(), self.project.contest(guard=True)
        if over := [contest for contest in self.contests if contest not in live]:
            self.until_done("judge", self.random.choice(["pass", "fail"]), over[-1], True)

    def approve(self):
        if version := self.staged:
            with suppress(NotAllowedError):
                self.project.approve(version)
            self.until_done("submit", version)
            if self.has_won:
                self.seen["approved"] += 1
                self.end("promoted")

    def guard(self):
        contest = self.project.contest(guard=True)
        assert bool(contest) == self.guarded
        if contest:
            self.contests.append(contest)
            self.until_done("judge", verdict := self.random.choice(["pass", "hold", "fail", "fail", "fail"]), contest)
            if verdict == "fail":
                self.seen["rolled back"] += 1
                self.go_back()

    def go_round(self):
        if self.staged:
            with pytest.raises(NotAllowedError):
                self.project.under(target="y").promote(self.staged)

    def rollback(self):
        if len(self.line) > 1:
            self.until_done("rollback")
            self.go_back()

    def remove_by_hand(self):
        if contest := self.project.contest():
            self.project.registry.set_alias(self.project.policy.model, "challenger", None)
            self.until_done("judge", "pass", contest)
            self.end("removed by hand")
