"""How much a metric depends on each input."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlgate.errors import CheckError
from mlgate.explanations.probe import Probe
from mlgate.progress import tracked
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Truth

if TYPE_CHECKING:
    import polars as pl

SAMPLE_SIZE = 10_000
REPEATS = 3
_ALWAYS_ALONE = 20
"""So many inputs are shuffled one at a time, however little they matter."""
_MAX_SHARE_OF_REST = 0.005
"""Half of what `importance` calls negligible by default."""
_RANKING_ROWS, _INPUTS_AT_ONCE = 100, 50


def permutation_drops(
    probe: Probe,
    rows: pl.DataFrame,
    truth: Truth,
    metric: Metric,
    rng: np.random.Generator,
    *,
    population: pl.DataFrame,
    repeats: int = REPEATS,
    named: Collection[str] = (),
) -> dict[str, float]:
    """Permutation importance (Breiman), largest first: how much worse the metric is with one input's values mixed up.

    The values come from `population`, since `rows` may be stratified by class. It assumes that a row still makes
    sense with another's value, so inputs that nearly copy each other can both look unimportant.

    Of many inputs, the `named` ones and those that move the output most go first. Once shuffling all the rest together
    makes next to no difference, they share that difference by how far each moves the output.
    """
    import polars as pl

    unshuffled = probe.outputs(rows)
    metric.refuse_wrong_way(truth, unshuffled)
    before = metric.value(truth, unshuffled)
    if not math.isfinite(before):
        raise CheckError(f"{metric.heading} is not defined on these rows.")
    donors = np.concatenate([rng.choice(len(population), len(rows), replace=False) for _ in range(repeats)])
    repeated = pl.concat([rows.select(probe.inputs)] * repeats, rechunk=True)

    def drop_from(names: Sequence[str]) -> float:
        # Each gets other donors, or two inputs whose effects cancel would go on cancelling.
        mixed = (population[name].gather(np.roll(donors, turn)) for turn, name in enumerate(names))
        outputs = probe.outputs(repeated.with_columns(mixed))
        changes = [
            before - metric.value(truth, outputs[at : at + len(rows)]) for at in range(0, len(donors), len(rows))
        ]
        return metric.sign * float(np.mean(changes)) + 0.0

    next_look = _ALWAYS_ALONE + len(named)
    moves = _moves(probe, rows, rng) if len(probe.inputs) > next_look else dict.fromkeys(probe.inputs, 1.0)
    ranked, drops = sorted(moves, key=lambda name: (name not in named, -moves[name])), dict[str, float]()
    for done, name in enumerate(tracked(ranked, "Shuffling features")):
        if done == next_look:
            together, next_look = drop_from(ranked[done:]), 2 * next_look
            if abs(together) < _MAX_SHARE_OF_REST * sum(max(drop, 0) for drop in drops.values()):
                parts = as_shares({each: moves[each] for each in ranked[done:]})
                drops |= {each: together * part + 0.0 for each, part in parts.items()}
                break
        drops[name] = drop_from([name])
        if not math.isfinite(drops[name]):
            raise CheckError(f"{metric.heading} is not defined once {name} is shuffled.")
    return dict(sorted(drops.items(), key=lambda item: -item[1]))


def _moves(probe: Probe, rows: pl.DataFrame, rng: np.random.Generator) -> dict[str, float]:
    """For each input, the squared change in the outputs of a few rows when they swap their values of it."""
    import polars as pl

    few = rows[rng.permutation(len(rows))[:_RANKING_ROWS]].select(probe.inputs)
    own, plain, moves = np.arange(len(few)), probe.numbers(few), dict[str, float]()
    copies = pl.concat([few] * _INPUTS_AT_ONCE, rechunk=True)
    for start in range(0, few.width, _INPUTS_AT_ONCE):
        # One call scores a copy of the rows for each of these inputs.
        names = few.columns[start : start + _INPUTS_AT_ONCE]
        sources = np.where(np.eye(len(names), dtype=bool)[:, :, None], np.roll(own, 1), own).reshape(len(names), -1)
        swapped = (few[name].gather(each) for name, each in zip(names, sources, strict=True))
        numbers = probe.numbers(copies.head(sources.shape[1]).with_columns(swapped)).reshape(len(names), *plain.shape)
        moves.update(zip(names, np.square(numbers - plain).sum(axis=(1, 2)).tolist(), strict=True))
    return moves


def as_shares(amounts: Mapping[str, float]) -> dict[str, float]:
    """Negative amounts count as zero. If none is positive, so is no share."""
    total = sum(max(amount, 0) for amount in amounts.values())
    return {name: max(amount, 0) / total if total else 0.0 for name, amount in amounts.items()}
