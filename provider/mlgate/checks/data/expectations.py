from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.measurements import Measurement
from mlgate.options import PolicyPath


class Expectations(DataCheck):
    """The batch meets a Great Expectations suite, with one finding for each expectation.

    Common expectations run in the same scan as the other checks, with their own meaning. The rest run in Great
    Expectations itself.
    """

    check: Literal["expectations"] = "expectations"
    suite: PolicyPath | dict[str, Any] = Field(
        description="A JSON file from version 0.15 on, relative to the policy. In Python, also an `ExpectationSuite`."
    )
    parameters: dict[str, Any] = Field({}, description="Values for each `$PARAMETER`, over those in the suite.")

    @field_validator("suite", mode="before")
    @classmethod
    def _take_a_suite_object(cls, given: Any) -> Any:
        return given.to_json_dict() if hasattr(given, "to_json_dict") else given

    def needs(self) -> Needs:
        return Needs(every_column=True, documents=(self.suite,) if isinstance(self.suite, Path) else ())

    def parts(self, batch: Batch) -> Iterable[DataCheck]:
        from mlgate.checks.data.suites.parts import parts_of
        from mlgate.checks.data.suites.reading import read_suite

        suite = batch.documents[self.suite] if isinstance(self.suite, Path) else self.suite
        return parts_of(read_suite(suite, self.parameters), batch.table)

    def measure(self, batch: Batch) -> Iterable[Measurement]:
        raise TypeError("A suite is measured through its parts.")
