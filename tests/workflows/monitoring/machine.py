"""Random histories of one monitored model, checked against what was planted and what the notifiers received."""

import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest.mock import patch

import polars as pl

import mlgate
from mlgate.checks.base import Needs
from mlgate.checks.window import MonitorCheck
from mlgate.measurements import Rule, Unmeasured
from mlgate.registry.runs import find_reports
from mlgate.workflows.monitoring import delivery
from mlgate.workflows.monitoring.recorded import Monitoring
from mlgate.workflows.promotion.champions import adopt
from tests.registry.project import Killed, Project
from tests.registry_fixtures import add_version
from tests.workflows.monitoring.production import deliver

CHANNELS = {name: name for name in ("block/mail", "block/chat")}
START, ROWS = datetime(2026, 1, 1, tzinfo=UTC), 4


class Broken(MonitorCheck):
    """Fails under a subject of the window's own, so that each failure is news exactly once."""

    def measure(self, window):
        row = window.sample(["day", "broken"]).row(0, named=True)
        yield Rule(f"day {row['day']}" if row["broken"] else "all", "", holds=not row["broken"])


class Loss(MonitorCheck):
    def needs(self):
        return Needs(labels=True)

    def measure(self, window):
        labels = window.labelled.sample(["y"])["y"]
        yield Unmeasured("loss", "Too few.") if len(labels) < ROWS else Rule("loss", "", holds=labels.sum() == 0)


class StillWaiting(BaseException):
    """A run waits for the one that it overtook, which cannot go on before it ends."""


class Machine:
    def __init__(self, registry, folder, seed):
        self.random, self.registry, self.folder = random.Random(seed), registry, folder
        self.policy = mlgate.load_policy(
            {"model": f"m{seed}", "id": "id", "target": "y", "monitor": [Broken(), Loss()]}
        )
        self.broken, self.lossy, self.labelled = {}, {}, {}
        self.heard, self.excused = {name: [] for name in CHANNELS}, {name: [] for name in CHANNELS}
        self.down, self.versions, self.seen = set(), {}, Counter()
        self.promote()

    def run(self, steps):
        moves = {self.next_day: 6, self.skip_a_day: 1, self.again: 3, self.labels_come: 5, self.by_hand: 1}
        moves |= {self.overlap: 3, self.promote: 1, self.notifier_flips: 2}
        self.next_day()
        for step in self.random.choices(list(moves), list(moves.values()), k=steps):
            step()
            self.seen[step.__name__] += 1
            self.check_windows()
        self.drain()
        return self.seen

    def plant(self, *, healthy=False):
        number = len(self.broken)
        self.broken[number], self.lossy[number] = (not healthy and self.random.random() < 0.35 for _ in range(2))
        self.labelled[number] = 0
        ids = [f"{number}-{row}" for row in range(ROWS)]
        pl.DataFrame({"id": ids, "day": number, "broken": self.broken[number]}).write_parquet(self.path(number))
        return number

    def path(self, number):
        return self.folder / f"{self.policy.model}-{number}.parquet"

    def next_day(self):
        self.perhaps_dying(self.plant())

    def skip_a_day(self):
        self.plant()

    def again(self):
        self.perhaps_dying(self.random.choice(list(self.broken)[-5:]))

    def labels_come(self):
        for number in self.random.sample(list(self.broken), min(3, len(self.broken))):
            self.labelled[number] = min(ROWS, self.labelled[number] + self.random.choice([1, ROWS]))

    def by_hand(self):
        rows = pl.DataFrame({"id": ["x"], "day": -1, "broken": self.random.random() < 0.5})
        Monitoring(self.registry, self.policy).run(rows)

    def promote(self):
        add_version(self.registry, self.policy.model, alias="champion")
        reference = pl.DataFrame({"day": range(40), "y": [0, 1] * 20, "score": 0.5})
        adopt(self.registry, self.policy, reference=reference, scored=mlgate.Scored(score="score"))

    def notifier_flips(self):
        self.down ^= {self.random.choice(list(CHANNELS))}

    def overlap(self):
        """Another run, and perhaps a promotion, takes place between two steps of this one."""
        number, steps, moment = self.plant(), count(), self.random.randrange(10)
        other = self.random.choice([number, number, number - 1])

        def overtake(_):
            if next(steps) == moment:
                if self.random.random() < 0.3:
                    self.promote()
                with patch.object(delivery.time, "sleep", side_effect=StillWaiting), suppress(StillWaiting):
                    self.monitor(other, hold=timedelta(hours=1))

        self.monitor(number, Project(self.registry, self.policy).watched(overtake).registry, overtake)

    def perhaps_dying(self, number):
        if self.random.random() < 0.65:
            return self.monitor(number)
        sent = []
        try:
            self.monitor(
                number, Project(self.registry, self.policy).dying(self.random.randrange(10)).registry, sent.append
            )
        except Killed:
            self.seen["kill"] += 1
            for message in sent[-1:]:
                self.excused[message.channel].append(message.alert)

    def monitor(self, number, registry=None, on_sending=lambda message: None, hold=timedelta(0)):
        """With no `hold`, whoever died with a message in hand did so long ago."""
        labels = [(f"{day}-{row}", int(self.lossy[day])) for day, rows in self.labelled.items() for row in range(rows)]
        labels = pl.DataFrame(labels, {"id": pl.String, "y": pl.Int64}, orient="row")
        monitoring = Monitoring(registry or self.registry, self.policy, labels=labels, channels=CHANNELS)
        outcome = monitoring.run(self.path(number), (START + timedelta(number), START + timedelta(number + 1)))
        assert not outcome.setbacks

        def send(message):
            if message.channel in self.down:
                return False
            on_sending(message)
            self.heard[message.channel].append(message.alert)
            return True

        with patch.object(delivery, "HOLD", hold):
            deliver(monitoring.store, CHANNELS, send)

    def stored(self):
        windows = find_reports(self.registry, model=self.policy.model, timeline="main", limit=1000)
        return [((datetime.fromisoformat(each.window[:20]) - START).days, each) for each in windows]

    def check_windows(self):
        stored = self.stored()
        assert len(stored) == len(dict(stored)), "A window is stored twice."
        for number, window in stored:
            assert self.versions.setdefault(number, window.tags["champion"]) == window.tags["champion"]

    def drain(self):
        """All labels come, and the notifiers work again for one healthy day."""
        last, self.down = self.plant(healthy=True), set()
        self.labelled = dict.fromkeys(self.labelled, ROWS)
        self.monitor(last), self.monitor(last)

        mail, chat = (self.without_excused_repeats(channel) for channel in CHANNELS)
        assert mail == chat
        days = dict(self.stored())
        told = Counter(name for alert in mail if alert.action == "trigger" for name in alert.subjects if name != "loss")
        assert {f"day {day}" for day in days if self.broken[day]} <= told.keys()
        assert told.keys() <= {f"day {day}" for day, broken in self.broken.items() if broken}
        assert set(told.values()) <= {1}

        losses = [alert for alert in mail if alert.check == "Loss"]
        assert [alert.action for alert in losses] == ["trigger", "resolve"] * (len(losses) // 2)
        assert len({alert.window for alert in losses[::2]}) == len(losses[::2])
        assert bool(losses) == any(self.lossy[day] for day in days)
        assert all(self.lossy[(datetime.fromisoformat(alert.window[:20]) - START).days] for alert in losses[::2])
        assert {alert.key: alert.action for alert in mail} == {alert.key: "resolve" for alert in mail}
        self.seen.update(alerts=len(mail), repeats=sum(map(len, self.heard.values())) - 2 * len(mail))

    def without_excused_repeats(self, channel):
        alerts = []
        for alert in self.heard[channel]:
            if alerts[-1:] == [alert] and alert in self.excused[channel]:
                self.excused[channel].remove(alert)
            else:
                alerts.append(alert)
        return alerts
