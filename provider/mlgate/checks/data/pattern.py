from __future__ import annotations

from typing import Literal, Self

import narwhals as nw
from pydantic import Field, model_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import ValueRule
from mlgate.options import mistake


def is_portable(regex: str) -> bool:
    """Whether engines that match in linear time take it. They have no look-around and no back-references."""
    try:
        SchemaValidator(core_schema.str_schema(pattern=regex, regex_engine="rust-regex"))
    except SchemaError:
        return False
    return True


class Pattern(ValueRule):
    """Each value matches a regular expression from its start to its end."""

    check: Literal["pattern"] = "pattern"
    regex: str = Field(description="The expression, without look-around or back-references.")
    anywhere: bool = Field(False, description="A match in any part of the value counts.")
    forbid: bool = Field(False, description="Values must not match.")

    @model_validator(mode="after")
    def _need_a_regex(self) -> Self:
        if not is_portable(self.regex):
            raise mistake(
                f"{self.regex!r} is not a regular expression without look-around or back-references.", at="regex"
            )
        return self

    def breaks(self, batch: Batch) -> nw.Expr:
        matches = batch.table.text(self.subject).str.contains(self.regex if self.anywhere else f"^(?:{self.regex})$")
        return matches if self.forbid else ~matches

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} {'matches' if self.forbid else 'fails to match'} {self.regex}"
