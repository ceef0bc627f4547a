"""Facts about a batch of rows."""

from mlgate.checks.data.compare import Compare
from mlgate.checks.data.conflicting_labels import ConflictingLabels
from mlgate.checks.data.duplicate_rows import DuplicateRows
from mlgate.checks.data.expectations import Expectations
from mlgate.checks.data.freshness import Freshness
from mlgate.checks.data.in_set import InSet
from mlgate.checks.data.leakage import Leakage
from mlgate.checks.data.length import Length
from mlgate.checks.data.no_gaps import NoGaps
from mlgate.checks.data.not_in_set import NotInSet
from mlgate.checks.data.not_null import NotNull
from mlgate.checks.data.pattern import Pattern
from mlgate.checks.data.range import Range
from mlgate.checks.data.references import References
from mlgate.checks.data.row_count import RowCount
from mlgate.checks.data.rows_per_class import RowsPerClass
from mlgate.checks.data.rows_per_group import RowsPerGroup
from mlgate.checks.data.schema import Schema
from mlgate.checks.data.share import ValueShare
from mlgate.checks.data.statistic import Statistic
from mlgate.checks.data.unique import Unique

__all__ = [
    "Compare",
    "ConflictingLabels",
    "DuplicateRows",
    "Expectations",
    "Freshness",
    "InSet",
    "Leakage",
    "Length",
    "NoGaps",
    "NotInSet",
    "NotNull",
    "Pattern",
    "Range",
    "References",
    "RowCount",
    "RowsPerClass",
    "RowsPerGroup",
    "Schema",
    "Statistic",
    "Unique",
    "ValueShare",
]
