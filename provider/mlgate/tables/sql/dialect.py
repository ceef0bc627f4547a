"""Amendments to Ibis's SQL compilers, so that an expression means in a database what it means in Polars."""

# mypy: allow-subclassing-any

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import ibis.expr.rules as rules
import polars as pl
import sqlglot.expressions as sql
from ibis.common.exceptions import TranslationError
from sqlglot import ErrorLevel

from mlgate.column_names import quoted
from mlgate.errors import CheckError
from mlgate.tables.sql.regexes import RegexSyntax

if TYPE_CHECKING:
    from ibis.backends.sql.compilers.base import SQLGlotCompiler as _Compiler
else:
    _Compiler = object

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
WHITE_SPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's, as Polars has it. SQL's TRIM knows only the space."""
_TYPE_OBJECTS = {"NUMBER": dt.decimal, "DATETIME": dt.timestamp, "STRING": dt.string}
"""What the DB-API itself says about types. Its BINARY is of no use, because some drivers count text in."""


class BinNumber(ops.Impure):
    """How many of the rising edges lie below a number. Being impure keeps Ibis from repeating the number's formula."""

    arg: Any
    edges: Any
    dtype, shape = dt.int32, rules.shape_like("arg")


class RowHash(ops.Value):
    """About 64 bits that depend only on these values."""

    values: Any
    dtype, shape = dt.int64, rules.shape_like("values")


class Dialect(_Compiler):
    """Goes before one of Ibis's compilers. What a subclass does not vouch for is refused.

    A template is SQL with `:x` for its argument. None may depend on the session's time zone.
    """

    is_tested: ClassVar[bool] = False
    """Whether the test suite runs on it. If not, it must first give `known_answers`."""
    has_nan: ClassVar[bool] = True
    """And infinity. If not, the largest float serves as a bound in its place."""
    has_arrays: ClassVar[bool] = False
    has_exact_quantiles: ClassVar[bool] = False
    sorts_faster_than_it_groups: ClassVar[bool] = False
    """When nearly every row is a group of its own."""
    indexes_long_text: ClassVar[bool] = True
    """If not, a join on text tries all pairs of rows."""
    max_columns: ClassVar[int] = 1_000
    """In one query's result."""

    session: ClassVar[Sequence[str]] = ()
    """What a new DB-API connection runs first."""
    type_codes: ClassVar[Mapping[Any, Any]] = {}
    """Ibis's types for the codes in a DB-API cursor's description."""

    exact_text: ClassVar[str] = ":x"
    """A text column, such that it equals only the very same text, whatever its collation."""
    starts_with_ink: ClassVar[str] = ""
    """A quick test that text is not blank, for engines in which trimming it is slow."""
    has_ink: ClassVar[str] = ""
    """The whole test, for engines that cannot trim all of WHITE_SPACE."""
    strip: ClassVar[str] = ""
    regexes: ClassVar[RegexSyntax] = RegexSyntax()
    to_micros: ClassVar[tuple[str, str]] = ("", "")
    """From a time without a zone, and from one with a zone, to microseconds since 1970."""
    from_micros: ClassVar[tuple[str, str]] = ("", "")
    interval_micros: ClassVar[str] = ""
    """From an interval to microseconds, which is how every query then holds it."""
    row_hash: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        """Ibis would generate its default methods again, over those that it has for the database."""

    def compile(self, query: Any) -> str:
        return self.spell(self.to_sqlglot(query))

    def spell(self, node: Any) -> str:
        return str(node.sql(self.dialect, unsupported_level=ErrorLevel.IGNORE))

    def fill(self, template: str, *arguments: Any) -> Any:
        spelled = ", ".join(f"({self.spell(each)})" for each in arguments)
        return _verbatim(template.replace(":x", spelled))

    def cannot(self, skill: str) -> CheckError:
        return CheckError(f"Checks in {type(self).__name__} cannot {skill}.")

    def column_type(self, column: Sequence[Any], driver: Any) -> Any:
        """A driver gives a type as a code of its own, as its name in SQL, or as a Python class."""
        code, scale = column[1], column[5]
        if code in self.type_codes:
            dtype = dt.dtype(self.type_codes[code])
            return dt.Decimal(38, 0) if dtype.is_decimal() and scale == 0 else dtype
        if isinstance(code, str | type):
            with suppress(Exception):
                found = self.type_mapper.from_string(code) if isinstance(code, str) else dt.dtype(code)
                return found.copy(nullable=True)
        if self.type_codes:
            return dt.unknown
        return next((dtype for name, dtype in _TYPE_OBJECTS.items() if getattr(driver, name, 0) == code), dt.unknown)

    def read(self, column: Any, dtype: Any) -> tuple[Any, Any]:
        """A stored column as checks see it, and its type then."""
        seen = self._seen_as(dtype)
        if seen.is_interval():
            return self.cast(self.fill(self.interval_micros, column), dt.int64), seen
        if seen != dtype and not (seen.is_struct() or (seen.is_array() and seen.value_type.is_nested())):
            column = self.cast(column, seen)
        return self.fill(self.exact_text, column) if seen.is_string() else column, seen

    def _seen_as(self, dtype: Any) -> Any:
        if dtype.is_decimal():
            # Ids are often decimals with no fraction, which floats would merge.
            return dt.int64 if dtype.scale == 0 else dt.float64
        if dtype.is_interval() and self.interval_micros:
            return dt.Interval("us")
        if dtype.is_struct():
            return dt.Struct({name: self._seen_as(each) for name, each in dtype.items()})
        if dtype.is_array():
            return dtype if dtype.value_type.is_interval() else dtype.copy(value_type=self._seen_as(dtype.value_type))
        is_foreign = dtype.is_unknown() or dtype.is_uuid() or dtype.is_json() or dtype.is_null() or dtype.is_interval()
        return dt.string if is_foreign else dtype

    def visit_StructField(self, op: Any, *, arg: Any, field: str) -> Any:
        """A struct stays as it is stored, so its fields are read here."""
        column = sql.Dot(this=sql.paren(arg), expression=sql.to_identifier(field, quoted=True))
        is_converted = op.dtype in (dt.string, dt.int64, dt.float64)
        return self.read(self.cast(column, op.dtype) if is_converted else column, op.dtype)[0]

    def source(self, query: str, stored: ibis.Schema) -> Any:
        """The rows of a query, as a table of Ibis."""
        read = {quoted(name): self.read(sql.column(name, quoted=True), dtype) for name, dtype in stored.items()}
        # Ibis refers to a column by the name that the database would take as an alias.
        named = (column.as_(self._gen_valid_name(name), quoted=True) for name, (column, _) in read.items())
        columns = self.spell(sql.select(*named))
        schema = ibis.schema({name: dtype for name, (_, dtype) in read.items()})
        return ops.SQLQueryResult(f"{columns} FROM ({query}) stored_rows", schema, None).to_expr()

    def inline(self, rows: pl.DataFrame) -> Any:
        """Text, whole numbers and booleans as a table of literals."""
        schema = inlined_schema(rows)
        # These are the names that SQLite gives, which takes no others.
        numbered = [f"column{number + 1}" for number in range(rows.width)]
        values = sql.values(rows.rows() or [(None,) * rows.width], "inlined", numbered)
        typed = (
            self.cast(sql.column(column), dtype).as_(self._gen_valid_name(name), quoted=True)
            for column, (name, dtype) in zip(numbered, schema.items(), strict=True)
        )
        query = sql.select(*typed).from_(values, copy=False).limit(len(rows), copy=False)
        return ops.SQLQueryResult(self.spell(query), schema, None).to_expr()

    def stack(self, rows: Any, kept: Sequence[str], name: str, values: Sequence[Any]) -> Any:
        """Each row once for each of the values, which takes that name."""
        if self.has_arrays:
            return rows.select(*kept, **{name: ibis.array(values).unnest()})
        names = [f"{name}{turn}" for turn in range(len(values))]
        turns = self.inline(pl.DataFrame({"turn": range(len(values))}))
        paired = (
            rows.select(*kept, **dict(zip(names, values, strict=True))).cross_join(turns).select(*kept, *names, "turn")
        )
        return paired.select(*kept, **{name: paired["turn"].cases(*enumerate(paired[each] for each in names))})

    def visit_node(self, op: Any, **arguments: Any) -> Any:
        if isinstance(op, ops.Median | ops.Quantile) and not self.has_exact_quantiles:
            raise self.cannot("take an exact median or quantile")
        try:
            return super().visit_node(op, **arguments)
        except TranslationError:
            raise self.cannot(f"use the operation {type(op).__name__}") from None

    def visit_SQLQueryResult(self, op: Any, *, query: str, schema: Any, source: Any) -> Any:
        # Ibis would parse the text, and spell it anew, for every query.
        return sql.select("*").from_(sql.Var(this=f"({query}) source_rows"), copy=False)

    def visit_CountStar(self, op: Any, *, arg: Any, where: Any) -> Any:
        # Some of Ibis's compilers sum the condition, which gives null in place of 0.
        takes_star = where is None or type(self).agg.supports_filter
        return self.agg.count(sql.Star() if takes_star else sql.convert(1), where=where)

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        given = op.arg.dtype
        if given.is_interval() and to.is_integer():
            return arg
        if given.is_timestamp() and to.is_timestamp() and bool(given.timezone) == bool(to.timezone):
            return arg
        if given.is_timestamp() and (to.is_numeric() or to.is_timestamp()):
            arg, given = self.cast(self._time(self.to_micros, given, arg), dt.int64), dt.int64
            if to.is_numeric():
                return self.cast(arg, to)
        if given.is_integer() and to.is_timestamp():
            return self._time(self.from_micros, to, arg)
        if given.is_boolean() and to.is_numeric():
            return self.cast(self.fill("CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END", arg), to)
        if given.is_floating() and to.is_string():
            # Spark spells ten million as 1.0E7, which would match no id.
            is_whole = self.fill("CASE WHEN ABS(:x) < 1e15 THEN :x = FLOOR(:x) END", arg)
            return self.if_(is_whole, self.cast(self.cast(arg, dt.int64), to), self.cast(arg, to))
        return super().visit_Cast(op, arg=arg, to=to)

    def _time(self, templates: tuple[str, str], dtype: Any, arg: Any) -> Any:
        if not (template := templates[bool(dtype.timezone)]):
            raise self.cannot("work with times")
        return self.fill(template, arg)

    def visit_NonNullLiteral(self, op: Any, *, value: Any, dtype: Any) -> Any:
        if dtype.is_floating():
            return self.float_literal(float(value)) if self.has_nan or not math.isnan(value) else sql.null()
        if dtype.is_timestamp():
            micros = (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
            return self._time(self.from_micros, dtype, sql.convert(micros))
        return super().visit_NonNullLiteral(op, value=value, dtype=dtype)

    def float_literal(self, value: float) -> Any:
        if not self.has_nan:
            value = max(min(value, sys.float_info.max), -sys.float_info.max)
        # A bare 0.1 is a decimal, which need not round to the same float.
        return self.cast(sql.convert(repr(value).replace("inf", "Infinity")), dt.float64)

    def visit_IsNan(self, op: Any, *, arg: Any) -> Any:
        """Null for null, which `simplifying` relies on."""
        return super().visit_IsNan(op, arg=arg) if self.has_nan else self.fill(":x <> :x", arg)

    def visit_IsInf(self, op: Any, *, arg: Any) -> Any:
        return sql.paren(self.f.abs(arg).eq(self.float_literal(float("inf"))), copy=False)

    def visit_Divide(self, op: Any, *, left: Any, right: Any) -> Any:
        # Of whole numbers, some databases give a whole number, and MySQL four decimals.
        return super().visit_Divide(
            op, left=left if op.left.dtype.is_floating() else self.cast(left, dt.float64), right=right
        )

    def visit_Log(self, op: Any, *, arg: Any, base: Any) -> Any:
        # With a base, PostgreSQL would work in decimals, which is a hundred times slower.
        return self.f.ln(arg) if base is None else sql.paren(self.f.ln(arg) / self.f.ln(base), copy=False)

    def visit_IsNull(self, op: Any, *, arg: Any) -> Any:
        # Without brackets, `NOT a IS NULL` and `a = b IS NULL` bind the other way.
        return sql.paren(sql.Is(this=sql.paren(arg, copy=False), expression=sql.null()), copy=False)

    def visit_NotNull(self, op: Any, *, arg: Any) -> Any:
        return sql.paren(sql.not_(self.visit_IsNull(op, arg=arg), copy=False), copy=False)

    def visit_Strip(self, op: Any, *, arg: Any) -> Any:
        stripped = self.fill(self.strip, arg) if self.strip else super().visit_Strip(op, arg=arg)
        stripped.meta["whole text"] = self.spell(arg)
        return stripped

    def visit_NotEquals(self, op: Any, *, left: Any, right: Any) -> Any:
        differs = super().visit_NotEquals(op, left=left, right=right)
        if not (self.starts_with_ink and isinstance(op.left, ops.Strip) and right == sql.convert("")):
            return differs
        text = sql.Var(this=left.meta["whole text"])
        has_ink = self.fill(self.has_ink, text) if self.has_ink else differs
        return sql.paren(sql.or_(self.fill(self.starts_with_ink, text), has_ink, copy=False), copy=False)

    def visit_RegexSearch(self, op: Any, *, arg: Any, pattern: Any) -> Any:
        respelled = sql.convert(self.regexes.pattern(self._fixed(pattern)))
        return sql.paren(super().visit_RegexSearch(op, arg=arg, pattern=respelled), copy=False)

    def visit_RegexReplace(self, op: Any, *, arg: Any, pattern: Any, replacement: Any) -> Any:
        pattern = sql.convert(self.regexes.pattern(self._fixed(pattern)))
        replacement = sql.convert(self.regexes.replacement(self._fixed(replacement)))
        return self.replace_all(op, arg, pattern, replacement)

    def replace_all(self, op: Any, arg: Any, pattern: Any, replacement: Any) -> Any:
        return super().visit_RegexReplace(op, arg=arg, pattern=pattern, replacement=replacement)

    def _fixed(self, text: Any) -> str:
        if not text.is_string:
            raise self.cannot("take a regular expression from a column")
        return str(text.name)

    def visit_RowHash(self, op: Any, *, values: Sequence[Any]) -> Any:
        if not self.row_hash:
            raise self.cannot("fetch rows, or a sample of them, in an order that is the same on every run")
        return self.fill(self.row_hash, *values)

    def visit_BinNumber(self, op: Any, *, arg: Any, edges: Sequence[float]) -> Any:
        number, choice = self.spell(arg), self.spell(self.if_(*[sql.Var(this="{}") for _ in range(3)]))

        # Written as text, because a tree of nodes for each of a thousand columns takes minutes to build.
        def search(low: int, high: int) -> str:
            if low == high:
                return str(low)
            middle = (low + high) // 2
            below, above = search(low, middle), search(middle + 1, high)
            return choice.format(f"{number} <= {edges[middle]:.16e}", below, above)

        return _verbatim(search(0, len(edges)))


def inlined_schema(rows: pl.DataFrame) -> ibis.Schema:
    return ibis.Schema.from_polars(rows.cast({pl.selectors.integer(): pl.Int64}).schema)


def _verbatim(text: str) -> Any:
    return sql.Paren(this=sql.Var(this=text))
