"""How long the security checks and the image changes take, on ordinary and on awkward inputs."""

import time

import numpy as np
import polars as pl

import mlgate

RNG = np.random.default_rng(0)


def show(label, run):
    started = time.perf_counter()
    findings = run().findings
    assert all(finding.status != "error" for finding in findings), findings
    print(f"{label:<62}{time.perf_counter() - started:6.2f} s  {findings[0].status}", flush=True)


def pii():
    def search(rows):
        return lambda: mlgate.validate(rows, {"data": [{"check": "pii"}]})

    numbers = pl.Series(RNG.integers(10**15, size=1_000_000)) + 4 * 10**15
    notes = "Rang on 2024-03-01 about order " + (numbers % 10**6).cast(str) + ", and will ring again."
    show("pii: 1 million sentences", search(notes.to_frame()))
    show("pii: the same with one email address", search(notes.clone().scatter(0, "a@example.org").to_frame()))
    show("pii: 1 million order numbers that look like cards", search(numbers.to_frame()))
    show("pii: 500 columns of 10,000 sentences", search(pl.DataFrame({f"c{n}": notes[:10_000] for n in range(500)})))


def tables(rows, columns, classes):
    values = RNG.normal(size=(rows, columns))
    labels = (pl.Series(values[:, 0]).rank() - 1) * classes // rows
    table = pl.DataFrame(values).with_columns(y=labels.cast(int), id=pl.int_range(rows))

    def model(given):
        return np.searchsorted(np.quantile(values[:1000, 0], np.arange(1, classes) / classes), given["column_0"])

    for check in (
        {"check": "poisoning"},
        {"check": "membership_inference", "max_auc": 0.6},
        {"check": "attribute_inference", "column": "column_1", "max_gain": 0.05},
        {"check": "adversarial", "attack": "table", "budget": 0.01, "min": 0.5},
    ):
        policy = {"target": "y", "id": "id", "gate": [check]}
        label = f"{check['check']}: {rows:,} rows, {columns} columns, {classes} classes"
        show(label, lambda policy=policy: mlgate.gate(model, policy, table, train=table))


def images():
    rows = pl.DataFrame({"id": range(200), "image": RNG.integers(256, size=(200, 224, 224, 3), dtype=np.uint8)})
    for kind, key in (("rotate", "id"), ("blur", "id"), ("jpeg", "id"), ("flip", None)):
        policy = {"id": key, "gate": [{"check": "invariance", "change": {"kind": kind, "column": "image"}}]}
        label = f"{kind}: 200 images of 224 by 224{'' if key else ', with no id'}"
        show(label, lambda policy=policy: mlgate.gate(lambda given: np.arange(len(given)) % 2, policy, rows))


if __name__ == "__main__":
    pii()
    for shape in ((100_000, 20, 2), (10_000, 500, 2), (20_000, 20, 50)):
        tables(*shape)
    images()
