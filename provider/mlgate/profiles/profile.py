"""What is kept of the reference, and how it is stored."""

from __future__ import annotations

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from mlgate.errors import CheckError, DataError, UnreachableError, UsageError
from mlgate.identifiers import masked
from mlgate.predictions.task import Task
from mlgate.profiles.attributions import Attributions
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.periods import Periods
from mlgate.profiles.correlations import Correlations
from mlgate.roles import TaskKind
from mlgate.tables.table import Table

if TYPE_CHECKING:
    from mlgate.profiles.labelled_sample import LabelledSample
else:
    LabelledSample = Any  # Its module imports Polars, which a DAG file must not load.

FORMAT = 2
_FILE = "profile.json"


class Profile(BaseModel):
    """The reference that windows are compared with. It holds counts and bin codes, and no ids or rows."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = FORMAT
    rows: int
    features: tuple[str, ...]
    columns: dict[str, tuple[Distribution, ...]]
    """The distributions of each feature, and of any other column that a check names: one for each aspect."""
    importance: dict[str, float] = Field(default_factory=dict)
    """Each feature's share in what moves the model's output. Empty if the reference had no outputs."""
    attributions: Attributions | None = None
    """Only if the policy has `attribution_drift`."""
    correlations: Correlations | None = None
    score: Distribution | None = None
    prediction: Distribution | None = None
    label: Distribution | None = None
    more_outputs: tuple[Distribution, ...] = ()
    more_labels: tuple[Distribution, ...] = ()
    """Beyond the first, of a model with several targets or quantiles."""
    volume: tuple[Periods, ...] = ()
    """How many rows each day and hour had. Empty if the reference had no times, or too few."""
    is_timed: bool = False
    classes: tuple[bool | int | float | str, ...] = ()
    """As the reference spells them. Of two, the positive one is second."""
    kind: TaskKind | None = None
    parts: tuple[float | str, ...] = ()
    """As the task has them."""
    threshold: float | None = None
    """The score from which a row counts as flagged, where only scores are logged."""
    segments: dict[str, Profile] = Field(default_factory=dict)
    """A profile for each `where` among the policy's monitor checks, and for each `each` one that only holds more."""
    sample: LabelledSample | None = Field(None, exclude=True)
    origin: InstanceOf[Table] | None = Field(None, exclude=True)
    """The rows themselves, while a run that was given them as data lasts. They are never stored."""

    @property
    def task(self) -> Task:
        return Task.of(self.classes, self.kind, self.parts)

    @property
    def outputs(self) -> list[Distribution]:
        return [each for each in (self.prediction, self.score, *self.more_outputs) if each]

    @property
    def labels(self) -> list[Distribution]:
        return [each for each in (self.label, *self.more_labels) if each]

    @property
    def negative(self) -> object:
        return self.task.negative

    @cached_property
    def key(self) -> str:
        """A hash of the counts, which tells evidence against this profile from evidence against another."""
        outputs = dict.fromkeys(("score", "prediction", "label"), {"past"})  # noqa: RUF024
        unhashed: dict[str, Any] = {"columns": {"__all__": {"__all__": {"past"}}}, **outputs}
        counted = self.model_dump_json(include={"rows", *unhashed}, exclude=unhashed)
        return hashlib.sha256(counted.encode()).hexdigest()[:12]

    def why_build_again(self, time: str | None) -> str | None:
        if self.format < FORMAT:
            lacks = "was built by an earlier mlgate, and cannot tell a column's unit or its ordinary windows"
        elif time and not self.is_timed:
            lacks = f"was built without the times in {time}, so ordinary differences between days may raise alerts"
        else:
            return None
        return f"The profile {lacks}. Build it again from the reference: `mlgate adopt --reference DATA`."

    def segment(self, where: str) -> Profile:
        """The profile of only the rows that a check's `where` keeps."""
        segments = {masked(name): segment for name, segment in self.segments.items()}
        if masked(where) not in segments:
            raise CheckError(f"The profile has no rows with {where}. If that `where` is new, build the profile again.")
        return segments[masked(where)]

    def __repr__(self) -> str:
        return f"<Profile {self.key} of {self.rows:,} rows and {len(self.columns):,} features>"

    __str__ = __repr__

    def save(self, folder: str | Path) -> None:
        """Write JSON and Parquet files into the folder, in place of any profile that is there."""
        folder = Path(folder)
        self._save_samples(folder)
        (folder / _FILE).write_text(self.model_dump_json(), encoding="utf-8")

    def _save_samples(self, folder: Path) -> None:
        from mlgate.profiles.labelled_sample import FILE

        folder.mkdir(parents=True, exist_ok=True)
        (folder / FILE).unlink(missing_ok=True)
        if self.sample is not None:
            self.sample.save(folder)
        for index, segment in enumerate(self.segments.values()):
            segment._save_samples(folder / f"segment-{index}")

    def _with_samples(self, folder: Path) -> Profile:
        from mlgate.profiles.labelled_sample import LabelledSample

        segments = {
            where: segment._with_samples(folder / f"segment-{index}")
            for index, (where, segment) in enumerate(self.segments.items())
        }
        return self.model_copy(update={"sample": LabelledSample.load(folder), "segments": segments})

    @classmethod
    def is_saved_in(cls, folder: object) -> bool:
        return isinstance(folder, str | Path) and (Path(folder) / _FILE).is_file()

    @classmethod
    def load(cls, folder: str | Path) -> Profile:
        folder = Path(folder)
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            if fields["format"] > FORMAT:
                raise UsageError(f"The profile in {folder} has format {fields['format']}, which needs a newer mlgate.")
            return cls.model_validate(fields)._with_samples(folder)
        except OSError as error:
            raise UnreachableError(f"The profile in {folder} cannot be read: {error.strerror}.") from error
        except (ValueError, LookupError, TypeError):
            raise DataError(f"The profile in {folder} is damaged; build it again from the reference.") from None
