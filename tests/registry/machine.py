"""Random histories of one model, checked against an account of the contract that never reads the ledger."""

import random
from collections import Counter
from contextlib import suppress

from mlgate.errors import UsageError
from tests.registry.project import Killed, task


class Contract:
    def __init__(self, always):
        self.always = always
        self.champion = None
        self.line = []
        self.paused = False
        self.ever = set()
        self.verdicts = {}
        self.approved = set()
        self.taken_from = set()

    def allows(self, version):
        verdict = self.verdicts.get(version)
        if version in self.approved:
            return verdict in ("pass", "hold")
        return verdict == "pass" and not (self.always or self.paused or version in self.taken_from)

    def install(self, version, *, back=False, by_person=False):
        if back or by_person:
            self.taken_from.add(self.champion)
        else:
            self.taken_from.discard(self.champion)
        if back:
            self.line = self.line[: self.line.index(version)] if version in self.line else self.line[:-1]
        self.line = [earlier for earlier in self.line if earlier != version] + [version]
        self.ever.add(version)
        self.champion, self.paused, self.verdicts, self.approved = version, back, {}, set()


class Machine:
    """After each step the alias must be exactly where the contract has it."""

    def __init__(self, project, seed):
        self.random = random.Random(seed)
        self.contract = Contract(always=seed % 3 == 0)
        self.project = project.under(promotion={"approval": "always" if self.contract.always else "never"})
        self.versions = [project.add(), project.add()]
        self.promotions, self.rollbacks = [], []
        self.seen = Counter()

    def run(self, steps):
        moves = {self.register: 2, self.gate: 7, self.approve: 4, self.promote: 7, self.retry: 3}
        moves |= {self.rollback: 2, self.move_by_hand: 1}
        for step in self.random.choices(list(moves), list(moves.values()), k=steps):
            step()
            assert self.project.champion() == self.contract.champion, step.__name__
        return self.seen

    def pick(self):
        gated = list(self.contract.verdicts)
        return self.random.choice(gated if gated and self.random.random() < 0.8 else self.versions)

    def register(self):
        self.versions.append(self.project.add())

    def gate(self):
        version = self.random.choice(self.versions[-4:])
        outcome = self.random.choice(["pass", "pass", "pass", "hold", "fail", "error"])
        self.project.gate(version, outcome, data=self.random.choice("ab"), actor=task())
        if version != self.contract.champion:
            self.contract.verdicts[version] = outcome
            self.contract.approved.discard(version)

    def approve(self):
        version = self.pick()
        with suppress(UsageError):
            self.project.approve(version)
        if version in self.contract.verdicts:
            self.contract.approved.add(version)

    def promote(self, version=None, actor=None):
        version, actor = version or self.pick(), actor or task()
        self.promotions.append((version, actor))
        allowed = self.contract.allows(version)
        try:
            self.perhaps_dying().promote(version, actor=actor)
        except Killed:
            self.seen["crash"] += 1
            allowed = allowed and self.project.champion() == version
        except UsageError:
            self.seen["refusal"] += 1
        if allowed:
            self.seen["promotion"] += 1
            self.contract.install(version)

    def retry(self):
        self.seen["retry"] += 1
        if self.rollbacks and self.random.random() < 0.3:
            assert not self.project.rollback(actor=self.random.choice(self.rollbacks)).changed
        elif self.promotions:
            self.promote(*self.random.choice(self.promotions[-5:]))

    def rollback(self):
        actor = task()
        with suppress(Killed, UsageError):
            self.perhaps_dying().rollback(actor=actor)
        with suppress(UsageError):
            self.project.rollback(actor=actor)
        if len(self.contract.line) > 1:
            self.seen["rollback"] += 1
            self.rollbacks.append(actor)
            self.contract.install(self.contract.line[-2], back=True)

    def move_by_hand(self):
        # MLflow keeps no trace of a move that is undone before anyone looks, so look before and after.
        self.project.standing(1)
        version, champion = self.random.choice(self.versions), self.contract.champion
        self.project.move_by_hand(version)
        self.project.history()
        if version != champion:
            back = version in self.contract.ever or version < (champion or 0)
            self.seen["revert by hand" if back else "move by hand"] += 1
            self.contract.install(version, back=back, by_person=True)

    def perhaps_dying(self):
        return self.project.dying(self.random.randrange(4)) if self.random.random() < 0.4 else self.project
