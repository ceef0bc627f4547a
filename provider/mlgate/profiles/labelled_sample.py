"""The profile's labelled rows, from which the outcome model is fitted. They hold bin codes, and no ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Task
from mlgate.predictions.units import read_numbers
from mlgate.profiles.coded_rows import CodedRows
from mlgate.profiles.coding import Coding, choose_coding, codes_of
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.times import with_times
from mlgate.roles import TaskKind
from mlgate.stats.rows import Array, Outputs
from mlgate.tables.sampling import sample_size

FILE = "sample.parquet"
_METADATA_KEY = "mlgate"


class _Description(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    classes: tuple[str, ...]
    codings: tuple[Coding, ...]
    has_unread_features: bool
    kind: TaskKind | None = None
    parts: tuple[float | str, ...] = ()


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """Up to 100,000 of the reference's labelled rows. Nothing is fitted until a window is compared with them."""

    description: _Description
    rows: CodedRows

    @classmethod
    def build(cls, reference: Predictions, features: Mapping[str, Sequence[Distribution]]) -> LabelledSample | None:
        """None if the reference has no labels, or knows of only one class."""
        names = reference.task.classes
        is_measurable = reference.has_labels or reference.roles.task == "graded"
        if not is_measurable or (reference.roles.kind == "classification" and len(names) < 2):
            return None
        # Ids and times say nothing about later rows, and free text cannot be binned.
        binnings = [each.binning for aspects in features.values() for each in aspects]
        binned = {each.column: each for each in binnings if each.aspect == "value"}
        read = [*binned, *filter(None, [reference.roles.time])]
        sample = reference.labelled.sample(read, sample_size(len(binned) + len(names)), labelled=True)
        values = sample.table.engine.collect(sample.table.frame)
        codings = tuple(choose_coding(binning, values[name]) for name, binning in binned.items())
        rows = CodedRows.of(sample, codings, _hours(sample))
        if not len(rows):
            return None
        unread = any(each.aspect in ("length", "ending", "seconds", "norm") for each in binnings)
        # In the source's order, a row could be matched to its id.
        shuffled = rows.take(np.random.default_rng(0).permutation(len(rows)))
        task = {"classes": names, "kind": rows.task.kind, "parts": rows.task.parts}
        return cls(_Description.model_validate(task | {"codings": codings, "has_unread_features": unread}), shuffled)

    @property
    def window_size(self) -> int:
        """How many of a window's rows are compared with these."""
        return sample_size(len(self.description.codings) + len(self.description.classes))

    def window(self, rows: Predictions, *, labelled: bool, stratify: bool = True) -> CodedRows:
        """A sample of a window in the same codes. If `labelled`, it must have a label in every row."""
        codings = self.description.codings
        sample = rows.sample((each.column for each in codings), self.window_size, labelled=labelled, stratify=stratify)
        return CodedRows.of(sample, codings).with_twins_as_clusters()

    def save(self, folder: Path) -> None:
        truth, outputs = self.rows.truth, self.rows.outputs
        columns = {"label": truth.values, "weight": truth.weights, "cluster": truth.clusters, "hour": self.rows.hours}
        columns |= {"query": truth.groups}
        if outputs is not None:
            columns |= {"prediction": outputs.predictions, "score": outputs.scores, "human": outputs.human}
        columns |= {f"feature {index}": codes for index, codes in enumerate(self.rows.features.columns)}
        frame = pl.DataFrame({name: values for name, values in columns.items() if values is not None})
        frame.write_parquet(folder / FILE, metadata={_METADATA_KEY: self.description.model_dump_json()})

    @classmethod
    def load(cls, folder: Path) -> LabelledSample | None:
        """None if the profile in this folder has no labelled sample. `Profile.load` tells of any damage."""
        if not (folder / FILE).exists():
            return None
        try:
            stored = (folder / FILE).read_bytes()
            description = _Description.model_validate_json(pl.read_parquet_metadata(stored)[_METADATA_KEY])
            frame = pl.read_parquet(stored)
            columns = {name: frame[name].to_numpy() for name in frame.columns}
            codes = np.empty((len(frame), len(description.codings)), dtype=np.uint8)
            for index in range(len(description.codings)):
                codes[:, index] = columns[f"feature {index}"]
            task = Task.of(description.classes, description.kind, description.parts)
            truth = task.truth(columns["label"], columns.get("weight"), columns.get("cluster"))
            truth = replace(truth, groups=columns.get("query"))
        except pl.exceptions.PolarsError:
            raise ValueError(f"{FILE} is not Parquet.") from None
        said = columns.get("prediction")
        outputs = None if said is None else Outputs(said, columns.get("score"), human=columns.get("human"))
        return cls(
            description, CodedRows(task, codes_of(description.codings, codes), truth, outputs, columns.get("hour"))
        )


def _hours(sample: Predictions) -> Array | None:
    name = sample.roles.time
    if name is None or (dated := with_times(sample.table, name)) is None:
        return None
    hours = read_numbers(dated, name) // 3_600
    if np.isnan(hours).all():
        return None
    return np.asarray(np.nan_to_num(hours - np.nanmin(hours) // 24 * 24, nan=-1), np.int32)
