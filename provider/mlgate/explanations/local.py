"""Why one row gets its output."""

from __future__ import annotations

from collections import Counter

import numpy as np
import polars as pl

from mlgate.explanations import shapley
from mlgate.explanations.columns import WORD, is_free_text, spelled
from mlgate.explanations.probe import Probe
from mlgate.explanations.results import Case, Contribution
from mlgate.stats.rows import Array

MAX_WORDS = 100


def explain_row(probe: Probe, row: pl.DataFrame, sample: pl.DataFrame, name: str, code: int | None = None) -> Case:
    """`sample` is ordinary rows in random order. Of many classes, `code` names one; by default the predicted one."""
    outputs = probe.outputs(row)
    found = shapley.exact(probe, row, sample) or shapley.by_kernel(probe, row, sample)
    predicted, shown = outputs.predictions[0], shown_columns(probe, row, code)[0]
    amounts = found.values[0, :, shown]
    contributions = (
        Contribution(name=column, amount=amount, value=spelled(row[column][0]))
        for column, amount in zip(probe.inputs, amounts, strict=True)
    )
    texts = [column for column in probe.inputs if is_free_text(sample[column]) and WORD.search(row[column][0] or "")]
    return Case(
        name=name,
        prediction=probe.name_of(predicted),
        score=None if outputs.scores is None or not probe.task.has_classes else probe.numbers(row)[0, shown],
        of_class=probe.class_of(shown),
        method=found.method,
        scale=found.scale,
        base=found.base[shown],
        total=found.base[shown] + amounts.sum(),
        contributions=sorted(contributions, key=lambda each: -abs(each.amount)),
        words={column: _by_word(probe, row, column, shown) for column in texts},
    )


def shown_columns(probe: Probe, rows: pl.DataFrame, code: int | None) -> Array:
    """Which column of `Probe.numbers` to explain for each row."""
    shown: Array = probe.numbers(rows).argmax(axis=1)
    return shown if code is None or len(probe.classes) <= 2 else np.full(len(rows), code)


def _by_word(probe: Probe, row: pl.DataFrame, column: str, shown: int) -> list[Contribution]:
    """KernelSHAP, where a word that is left out is deleted throughout the text. Of a long text, the commonest words."""
    text = row[column][0]
    words = [word for word, _ in Counter(word.lower() for word in WORD.findall(text)).most_common(MAX_WORDS)]

    def without(deleted: set[str]) -> str:
        return WORD.sub(lambda word: "" if word[0].lower() in deleted else word[0], text)

    def numbers(masks: Array) -> Array:
        texts = [without({word for word, kept in zip(words, mask, strict=True) if not kept}) for mask in masks]
        return probe.numbers(row[np.zeros(len(masks), int)].with_columns(pl.Series(column, texts)))

    amounts = shapley.kernel_shap(numbers, np.ones((1, len(words))), np.zeros((1, len(words))))[0][0, :, shown]
    found = (Contribution(name=word, amount=amount) for word, amount in zip(words, amounts, strict=True))
    return sorted(found, key=lambda each: -abs(each.amount))
