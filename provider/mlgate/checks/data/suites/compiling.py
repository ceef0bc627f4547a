"""The common expectations, as our own checks."""

from __future__ import annotations

from typing import Any

import narwhals as nw

from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.compare import Compare
from mlgate.checks.data.in_set import InSet
from mlgate.checks.data.length import Length
from mlgate.checks.data.not_in_set import NotInSet
from mlgate.checks.data.not_null import NotNull
from mlgate.checks.data.pattern import Pattern
from mlgate.checks.data.range import Range
from mlgate.checks.data.row_count import RowCount
from mlgate.checks.data.statistic import Statistic
from mlgate.checks.data.suites.conditions import NotCompiled, require_like
from mlgate.checks.data.suites.reading import is_parameter
from mlgate.checks.data.suites.shape import HasColumns, OfType
from mlgate.checks.data.unique import Unique
from mlgate.measurements import Limit
from mlgate.tables.table import Table
from mlgate.tables.values import adapt

_FLAGS = ("strict_min", "strict_max", "or_equal", "exact_match")
_STATISTICS = {
    **{f"expect_column_{of}_to_be_between": of for of in ("mean", "median", "sum", "min", "max")},
    "expect_column_stdev_to_be_between": "std",
    "expect_column_unique_value_count_to_be_between": "distinct",
    "expect_column_proportion_of_unique_values_to_be_between": "distinct_share",
}


class _Null(NotNull):
    def breaks(self, batch: Batch) -> nw.Expr:
        return ~super().breaks(batch)

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} has a value"


class _Pair(Compare):
    """A row in which just one of the two is missing breaks the rule."""

    def breaks(self, batch: Batch) -> nw.Expr:
        first, second = (batch.table.column(name).is_null() for name in self.needs().columns)
        return nw.when(~(first & second)).then(super().breaks(batch).fill_null(True))


def compile_expectation(kind: str, given: dict[str, Any], table: Table) -> DataCheck:
    """Raises NotCompiled unless every option is understood, so that none is ever ignored."""
    options = dict(given)
    if any(map(is_parameter, options.values())) or not all(isinstance(options.get(key, True), bool) for key in _FLAGS):
        raise NotCompiled
    if kind.startswith("expect_table") or kind == "expect_column_to_exist":
        check = _of_table(kind, options)
    elif kind.startswith("expect_column_pair"):
        check = _of_pair(kind, options, table)
    else:
        check = _of_column(kind, options.pop("column"), options, table)
    if options:
        raise NotCompiled
    return check


def _bounds(options: dict[str, Any]) -> dict[str, Any]:
    if "value" in options:
        return dict.fromkeys(("min", "max"), options.pop("value"))
    lower = "above" if options.pop("strict_min", False) else "min"
    upper = "below" if options.pop("strict_max", False) else "max"
    return {key: options.pop(own) for key, own in ((lower, "min_value"), (upper, "max_value")) if own in options}


def _is_of_time(table: Table, name: str, bounds: dict[str, Any]) -> bool:
    """Whether the column holds times or durations, and our checks can read the bounds as such."""
    is_read = all(adapt(bound, table.dtype(name)) is not None for bound in bounds.values())
    return table.kind(name) == "duration" or (table.kind(name) in ("date", "datetime") and is_read)


def _of_table(kind: str, options: dict[str, Any]) -> DataCheck:
    match kind.removeprefix("expect_table_"):
        case "row_count_to_be_between" | "row_count_to_equal":
            return RowCount(**_bounds(options))
        case "column_count_to_be_between" | "column_count_to_equal":
            return HasColumns(check=kind, count=Limit(**_bounds(options)))
        case "columns_to_match_ordered_list":
            return HasColumns(check=kind, ordered=options.pop("column_list"), exactly=True)
        case "columns_to_match_set":
            return HasColumns(check=kind, including=options.pop("column_set"), exactly=options.pop("exact_match", True))
        case "expect_column_to_exist":
            return HasColumns(check=kind, including=[options.pop("column")])
    raise NotCompiled


def _of_pair(kind: str, options: dict[str, Any], table: Table) -> DataCheck:
    first, second = options.pop("column_A"), options.pop("column_B")
    kinds = {table.kind(first), table.kind(second)}
    rules = {"both_values_are_missing": _Pair, "either_value_is_missing": Compare}
    rule = rules[options.pop("ignore_row_if", "both_values_are_missing")]
    if not (kinds <= {"int", "float"} or len(kinds) == 1):
        raise NotCompiled
    if kind == "expect_column_pair_values_to_be_equal":
        relation = "equals"
    elif kind == "expect_column_pair_values_a_to_be_greater_than_b":
        relation = "min" if options.pop("or_equal", False) else "above"
    else:
        raise NotCompiled
    return rule(column=first, mostly=options.pop("mostly", 1), **{relation: second})


def _of_column(kind: str, name: str, options: dict[str, Any], table: Table) -> DataCheck:
    if of := _STATISTICS.get(kind):
        bounds = _bounds(options)
        if not (of.startswith("distinct") or _is_of_time(table, name, bounds)):
            require_like(table, name, [0])
        return Statistic.model_validate({"column": name, "of": of, **bounds})
    rule = {"column": name, "mostly": options.pop("mostly", 1)}
    match kind.removeprefix("expect_column_values_to_"):
        case "not_be_null":
            return NotNull(**rule)
        case "be_null":
            return _Null(**rule)
        case "be_unique":
            return Unique(**rule)
        case "be_between":
            bounds = _bounds(options)
            if not _is_of_time(table, name, bounds):
                require_like(table, name, bounds.values())
            return Range(**rule, **bounds)
        case "be_in_set" | "not_be_in_set" as which:
            require_like(table, name, values := options.pop("value_set"))
            return (InSet if which == "be_in_set" else NotInSet)(**rule, values=values)
        case "match_regex" | "not_match_regex" as which:
            require_like(table, name, [regex := options.pop("regex")])
            return Pattern(**rule, regex=regex, anywhere=True, forbid=which == "not_match_regex")
        case "expect_column_value_lengths_to_be_between" | "expect_column_value_lengths_to_equal":
            require_like(table, name, [] if table.kind(name) == "list" else [""])
            return Length(**rule, **_bounds(options))
        case "be_of_type":
            return OfType(check=kind, column=name, types=[options.pop("type_")])
        case "be_in_type_list":
            return OfType(check=kind, column=name, types=options.pop("type_list"))
    raise NotCompiled
