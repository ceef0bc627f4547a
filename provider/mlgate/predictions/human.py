"""The grades that people gave to some of the rows, beside a judge's."""

from __future__ import annotations

import math

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.predictions.units import read_numbers
from mlgate.roles import Roles
from mlgate.stats.rows import Array
from mlgate.tables.table import Table, count_of

_GRADES = "mlgate human grades"


def human_column(table: Table, roles: Roles, judge: str) -> str | None:
    """The one that the policy names for this column of the judge's, whether or not the table has it yet."""
    spelled = {table.find(theirs) or theirs: ours for theirs, ours in roles.human_columns.items()}
    return spelled.get(table.find(judge) or judge)


def human_grades(table: Table, roles: Roles, judge: str) -> nw.Expr:
    """Null where nobody has graded. Words are refused, since leaving out each "wrong" would raise the mean."""
    name = human_column(table, roles, judge)
    if not (name and table.find(name)):
        return nw.lit(None, nw.Float64)
    is_number = (table.numbers(name).abs() < math.inf).fill_null(False)
    if others := table.aggregate({0: count_of(~is_number & ~table.is_missing(name))})[0]:
        raise CheckError(f"{name} is not a finite number in {counted(others, 'row')}. Give a grade, or leave it blank.")
    return nw.when(is_number).then(table.numbers(name))


def read_human_grades(table: Table, roles: Roles, judge: str) -> Array | None:
    """None under a policy that takes the judge at its word."""
    if not roles.human:
        return None
    return read_numbers(table.with_columns(**{_GRADES: human_grades(table, roles, judge)}), _GRADES)
