"""The tables, models and policy entries that `benchmarks.everything` times."""

import pickle
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Shape:
    numbers: int = 10
    words: int = 3
    categories: int = 20
    classes: int = 2
    format: str = "parquet"


SHAPES = {
    "plain": Shape(),
    "wide": Shape(numbers=500),
    "text": Shape(words=200),
    "categories": Shape(categories=100_000),
    "classes": Shape(classes=50),
    "csv": Shape(format="csv"),
}
PLANS = ["free", "basic", "plus", "family", "business"]
_NOISE = {"kind": "noise", "column": "x0"}
_UNIQUE = {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "id"}}


@dataclass(frozen=True)
class Inputs:
    """One shape at one size: test rows, which also serve as a window, and training rows, which are its reference."""

    shape: Shape
    rows: int
    folder: Path

    @property
    def test(self):
        return self.folder / f"test.{self.shape.format}"

    @property
    def train(self):
        return self.folder / f"train.{self.shape.format}"

    @property
    def numbers(self):
        return [f"x{index}" for index in range(self.shape.numbers)]

    @property
    def roles(self):
        return {"target": "y", "id": "id", "features": [*self.numbers, "plan", "shop", "note"]}

    def entries(self):
        """By stage and name, each check's options."""
        return {"data": self._data_entries(), "gate": self._gate_entries(), "monitor": self._monitor_entries()}

    def _data_entries(self):
        return {
            "compare": {"column": "x0", "differs_from": "x1"},
            "conflicting_labels": {},
            "duplicate_rows": {},
            "expectations": {"suite": {"expectations": [_UNIQUE]}},
            "freshness": {"column": "at", "max_age": "36500d"},
            "in_set": {"column": "plan", "values": PLANS},
            "leakage": {},
            "no_gaps": {"column": "at", "mostly": 0},
            "length": {"column": "note", "max": 5000},
            "not_in_set": {"columns": self.numbers, "values": [-999]},
            "not_null": {"columns": self.roles["features"]},
            "pattern": {"column": "note", "regex": "[a-z0-9 ]+"},
            "pii": {},
            "range": {"columns": self.numbers, "min": -9, "max": 9},
            "references": {"column": "shop", "file": str(self.train)},
            "row_count": {"min": 1},
            "rows_per_class": {"min": 1},
            "rows_per_group": {"by": ["plan", "shop"], "min": 1},
            "schema": {"columns": dict.fromkeys(self.numbers, "float")},
            "share": {"column": "y", "value": 1, "max": 0.9},
            "statistic": {"columns": self.numbers, "of": "median", "max": 1},
            "unique": {"column": "id"},
        }

    def _gate_entries(self):
        case = dict.fromkeys(self.numbers, 0.5) | {"plan": "free", "shop": "shop-1", "note": "word1", "y": 1}
        return {
            "adversarial": {"attack": "table", "budget": 0.01, "min": 0.1},
            "agreement": {"column": "panel", "min": 0.1, "by": ["plan"]},
            "attribute_inference": {"column": "x0", "max_gain": 0.5},
            "beats_baseline": {"metric": "accuracy"},
            "beats_champion": {"metric": "roc_auc"},
            "bias": {"max": 0.1},
            "calibration": {},
            "coverage": {"min": 0.1},
            "cross_validation": {"metric": "accuracy", "min": 0.1},
            "direction": {"change": {"kind": "add", "column": "x0", "amount": 1}, "expect": "never_down", "class": 1},
            "energy": {"max": 1e6, "seconds": 0.2},
            "examples": {"cases": [case]},
            "fairness": {"by": ["plan", "sex"], "favourable": 1},
            "importance": {"max_share": 0.9},
            "invariance": {"change": {"kind": "typos", "column": "note"}},
            "latency": {"max": 1e6, "seconds": 0.2},
            "membership_inference": {"max_auc": 0.6},
            "metric": {"metric": "roc_auc", "min": 0.5},
            "negative_flips": {"max_share": 0.5},
            "overlap": {},
            "parity": {},
            "poisoning": {},
            "robustness": {"change": _NOISE, "metric": "accuracy", "max_drop": 0.1},
            "seed_stability": {"metric": "accuracy", "stress": {"noisy": {"change": _NOISE}}},
            "slices": {"metric": "roc_auc", "max_drop": 0.05},
            "valid_output": {},
        }

    def _monitor_entries(self):
        return {
            "attribution_drift": {},
            "champion_age": {"max": "36500d"},
            "concept_drift": {},
            "correlation_drift": {},
            "estimated_performance": {"metric": "roc_auc"},
            "evidently": {"metric": "MeanValue", "options": {"column": "x0"}, "max": 1},
            "fairness": {"by": ["plan", "sex"], "favourable": 1},
            "feature_drift": {},
            "label_drift": {},
            "performance": {"metric": "roc_auc"},
            "prediction_drift": {},
            "volume": {},
        }

    def policy(self, checks, severity="block"):
        """Of these (stage, name) pairs."""
        policy, entries = self.roles, self.entries()
        for stage, name in checks:
            policy.setdefault(stage, []).append({"check": name, "severity": severity, **entries[stage][name]})
        return policy

    def write(self):
        train, test = self._table(seed=1), self._table(seed=2)
        candidate, champion = self._fit(train.head(20_000)), self._fit(train.head(max(500, 50 * self.shape.classes)))
        (self.folder / "models.pickle").write_bytes(pickle.dumps((candidate, champion)))
        for rows, path in ((train, self.train), (test, self.test)):
            scores = candidate.predict_proba(rows.select(self.roles["features"]).to_pandas())
            logged = {f"score_{code}": each for code, each in zip(candidate.classes_, scores.T, strict=True)}
            logged = {"score": logged["score_1"]} if len(logged) == 2 else logged
            rows = rows.with_columns(prediction=candidate.classes_[scores.argmax(axis=1)], **logged)
            getattr(rows, f"write_{self.shape.format}")(path)

    def models(self):
        """The candidate and the champion."""
        return pickle.loads((self.folder / "models.pickle").read_bytes())

    def _table(self, seed):
        rng, shape, rows = np.random.default_rng(seed), self.shape, self.rows
        numbers = rng.standard_normal((shape.numbers, rows))
        odds = np.random.default_rng(0).normal(size=(shape.classes, 5)) @ numbers[:5]
        labels = np.argmax(odds + rng.gumbel(size=odds.shape), axis=0)
        words = pl.Series([f"word{index}" for index in range(5000)]).gather(rng.integers(5000, size=rows * shape.words))
        return pl.DataFrame(dict(zip(self.numbers, numbers, strict=True))).with_columns(
            id=pl.format(f"customer-{seed}-{{}}", pl.Series(rng.permutation(rows))),
            at=datetime(2026, 1, 1, tzinfo=UTC) + pl.duration(seconds=pl.int_range(rows)),
            plan=pl.Series(PLANS).gather(rng.integers(len(PLANS), size=rows)),
            sex=pl.Series(["female", "male"]).gather(rng.integers(2, size=rows)),
            shop=pl.format("shop-{}", pl.Series(rng.integers(shape.categories, size=rows))),
            note=words.reshape((rows, shape.words)).arr.join(" "),
            y=labels,
            panel=labels,
        )

    def _fit(self, rows):
        """A model that is given every feature but costs little, so that the time is mlgate's."""
        from sklearn.compose import make_column_transformer
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.pipeline import make_pipeline

        used = make_column_transformer(("passthrough", self.numbers[:10]))
        model = make_pipeline(used, LinearDiscriminantAnalysis(solver="lsqr"))
        return model.fit(rows.select(self.roles["features"]).to_pandas(), rows["y"].to_numpy())
