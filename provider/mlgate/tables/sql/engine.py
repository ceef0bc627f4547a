"""How a database runs a Table's queries."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ibis
import ibis.expr.operations as ops
import narwhals as nw
import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from mlgate.errors import CheckError, DataError
from mlgate.tables.bins import Bins, Levels
from mlgate.tables.columns import Columns
from mlgate.tables.engine import Engine, Frame, Repeats, Sample
from mlgate.tables.sampling import even_shares
from mlgate.tables.spool import spooled
from mlgate.tables.sql.databases import Database
from mlgate.tables.sql.dialect import RowHash
from mlgate.tables.sql.histograms import Histograms
from mlgate.tables.sql.known_answers import require_known_answers
from mlgate.tables.sql.simplifying import simplified

_HASH, _DRAW, _STRATUM = "mlgate hash", "mlgate draw", "mlgate stratum"
_DRAWS = 2**40
_MAX_STRATA = 1_000
"""Each is a branch in the query."""
_MAX_HASHED_AT_ONCE = 100
"""SQLite's functions take 127 arguments."""
MAX_INLINED_ROWS = 10_000
"""Some databases take no query of more than a megabyte."""
_INLINED_KINDS = ("int", "text", "bool")


class UnfetchableError(CheckError, DataError):
    """In a check it is an `error` finding. Anywhere else it stops the run."""


@dataclass(frozen=True)
class SqlEngine:
    database: Database

    def collect(self, frame: Frame) -> pl.DataFrame:
        return self._fetch(frame.to_native())

    def batches(self, frame: Frame) -> Iterator[pl.DataFrame]:
        return self._stream(frame.to_native())

    def left_join(self, left: Frame, right: Frame, on: str) -> Frame:
        if self.database.dialect.indexes_long_text or left.collect_schema()[on] != nw.String:
            return left.join(right, on=on, how="left")
        # The hash is a key that can be indexed, and DISTINCT makes the database store it.
        own, other = (_with_hash(each.to_native(), [on]) for each in (left, right))
        hashed: Frame = nw.from_native(own)
        return hashed.join(nw.from_native(other.distinct()), on=[_HASH, on], how="left").drop(_HASH)

    def local(self, frame: Frame, source: str) -> Frame:
        """A database keeps its rows in no order, so they are given one that depends only on their values."""
        rows = frame.to_native()
        try:
            return nw.from_native(spooled(self._stream(rows.order_by(_row_hash(rows, rows.columns)))))
        except CheckError as error:
            raise UnfetchableError(f"The rows of {source} cannot be fetched. {error}") from None

    def shared_with(self, other: Engine) -> Engine | None:
        shared = self.database.shared_with(other.database) if isinstance(other, SqlEngine) else None
        return SqlEngine(shared) if shared else None

    def take_in(self, table: Columns, its_engine: Engine) -> Frame | None:
        """A small table is written into the query."""
        if any(table.kind(name) not in _INLINED_KINDS for name in table.schema):
            return None
        first = table.frame.select(map(table.column, table.schema)).head(MAX_INLINED_ROWS + 1)
        rows = its_engine.collect(first)
        return nw.from_native(self.database.dialect.inline(rows)) if len(rows) <= MAX_INLINED_ROWS else None

    def totals(self, queries: Sequence[Frame]) -> dict[str, Any]:
        """Views that only filter the same rows share a scan, unless there are more aggregates than a query holds."""
        scans: dict[Any, dict[str, Any]] = defaultdict(dict)
        for query in queries:
            rows, metrics = _unfiltered(query.to_native().op())
            scans[rows].update({name: simplified(metric) for name, metric in metrics.items()})
        found: dict[str, Any] = {}
        for rows, metrics in scans.items():
            for names in self._within_limit(list(metrics)):
                part = ops.Aggregate(rows, groups={}, metrics={name: metrics[name] for name in names})
                found |= self._fetch(part.to_expr()).row(0, named=True)
        return found

    def keyed(self, frame: Frame, values: Sequence[nw.Expr]) -> tuple[Frame, list[str]]:
        keys = {f"mlgate key {index}": each for index, each in enumerate(values)}
        return frame.with_columns(**keys), list(keys)

    def repeats(self, frame: Frame, keys: list[str]) -> Repeats:
        size = nw.col("size")
        if self.database.dialect.sorts_faster_than_it_groups:
            sizes = frame.select(keys).select(size=nw.len().over(keys)).group_by("size").agg(rows=nw.len())
            found = dict(self.collect(sizes).iter_rows())
            shared = {size: rows for size, rows in found.items() if size > 1}
            return Repeats(
                sum(found.values()), sum(shared.values()), sum(rows // size for size, rows in shared.items())
            )
        sets, shared_size = frame.group_by(keys).agg(size=nw.len()), nw.when(size > 1).then(size)
        counts = self.totals([sets.select(rows=size.sum(), shared=shared_size.sum(), sets=shared_size.count())])
        return Repeats(**{name: int(count or 0) for name, count in counts.items()})

    def frequent(self, table: Columns, columns: list[str], most: int) -> dict[str, dict[Any, int]]:
        counted = {}
        for name in columns:
            counts = table.frame.select(value=table.column(name)).drop_nulls().group_by("value")
            commonest = counts.agg(rows=nw.len()).sort("rows", "value", descending=[True, False]).head(most)
            counted[name] = dict(self.collect(commonest).iter_rows())
        return counted

    def histograms(
        self, table: Columns, bins: Mapping[str, Bins | Levels], by: nw.Expr | None, weight: nw.Expr | None = None
    ) -> dict[Any, dict[str, NDArray[Any]]]:
        totals: dict[Any, dict[str, NDArray[Any]]] = defaultdict(dict)
        for names in self._within_limit(list(bins), each=3):
            histograms = Histograms(table, {name: bins[name] for name in names})
            counted = self._fetch(histograms.query(self.database.dialect, by, weight))
            groups = {(None,): counted} if by is None else counted.partition_by("by", as_dict=True)
            for (group,), found in groups.items():
                totals[group].update(histograms.read(found))
        return dict(totals)

    def sample(
        self, table: Columns, row_count: int, columns: list[str], size: int, stratify: str | None, seed: int
    ) -> Sample:
        """Each row draws a number from its values, and the lowest win. The database sends a few more than are kept."""
        selected = {f"value{index}": table.column(name) for index, name in enumerate(columns)}
        sizes = {} if stratify is None or row_count <= size else self._strata(table, stratify, size)
        label = {_STRATUM: table.column(stratify)} if sizes and stratify else {}
        rows = table.frame.select(**selected, **label).to_native()
        rows = _with_hash(rows, rows.columns)
        # Equal rows are numbered, or they would be drawn all together or not at all.
        copy = ibis.row_number().over(group_by=rows[_HASH], order_by=rows[_HASH])
        draw = RowHash((rows[_HASH].op(), copy.op(), ibis.literal(seed).op())).to_expr()
        rows = rows.select(*selected, *label, **{_DRAW: draw})
        rows = rows.mutate(**{_DRAW: (rows[_DRAW] % _DRAWS).abs()})

        sizes = sizes or {None: row_count}
        shares = dict(zip(sizes, even_shares(list(sizes.values()), size), strict=True))
        cuts = {value: _cut(shares[value], sizes[value]) for value in sizes}
        known = [(value, cut) for value, cut in cuts.items() if value is not None]
        cut = rows[_STRATUM].cases(*known, else_=cuts.get(None, 0)) if label else cuts[None]
        drawn = self._fetch(rows.filter(rows[_DRAW] < cut)).sort(_DRAW)

        if row_count > size:
            table.note(f"Checks that need rows fetched a sample of {table.source}, which is the same on every run.")
        weights = np.zeros(len(drawn))
        strata = drawn.with_row_index().group_by(_STRATUM if label else pl.lit(None)).agg("index")
        for value, members in strata.iter_rows():
            kept = members[: shares.get(value, 0)]
            weights[kept] = sizes.get(value, 0) / max(len(kept), 1)
        chosen = drawn.filter(weights > 0).select(*selected).rename(dict(zip(selected, columns, strict=True)))
        return Sample(chosen, weights[weights > 0])

    def _strata(self, table: Columns, name: str, size: int) -> dict[Any, int]:
        """Each value's number of rows, rarest first. Empty if there are too many values to share the sample among."""
        most = min(size // 2, _MAX_STRATA)
        counts = table.frame.select(value=table.column(name)).group_by("value").agg(rows=nw.len())
        found = self.collect(counts.head(most + 1)).sort("rows", "value")
        return dict(found.iter_rows()) if 1 < len(found) <= most else {}

    def _within_limit(self, names: list[str], each: int = 1) -> Iterator[list[str]]:
        most = self.database.dialect.max_columns // each
        return (names[start : start + most] for start in range(0, len(names), most))

    def _fetch(self, query: Any) -> pl.DataFrame:
        return pl.concat(self._stream(query), rechunk=True)

    def _stream(self, query: Any) -> Iterator[pl.DataFrame]:
        """At least one batch, with the names and types that Ibis expects."""
        schema = query.schema()
        types = pa.schema([(name, dtype.to_pyarrow()) for name, dtype in schema.items()])
        yield pl.DataFrame(types.empty_table())
        require_known_answers(self.database, query)
        with self.database.asking(self.database.name):
            for batch in self.database.run(self.database.dialect.compile(query), schema):
                yield pl.DataFrame(batch.rename_columns(types.names).cast(types))


def _unfiltered(aggregate: Any) -> tuple[Any, Mapping[str, Any]]:
    """The aggregates of filtered rows, as conditional aggregates of all rows."""
    rows, metrics = aggregate.parent, aggregate.metrics
    while isinstance(rows, ops.Filter):
        rows, metrics = rows.parent, {name: _conditional(metric, rows) for name, metric in metrics.items()}
    return rows, metrics


def _conditional(metric: Any, filtered: Any) -> Any:
    def lift(node: Any, changed: Any) -> Any:
        node = node.__recreate__(changed) if changed else node
        if isinstance(node, ops.Field):
            return ops.Field(filtered.parent, node.name)
        if not isinstance(node, ops.Reduction):
            return node
        kept = ibis.and_(*(each.to_expr() for each in (*filtered.predicates, node.where) if each is not None)).op()
        return ops.CountStar(filtered.parent, kept) if isinstance(node, ops.CountStar) else node.copy(where=kept)

    return metric.replace(lift, filter=ops.Value)


def _with_hash(rows: Any, columns: Sequence[str]) -> Any:
    return rows.mutate(**{_HASH: _row_hash(rows, columns)})


def _row_hash(rows: Any, columns: Sequence[str]) -> Any:
    values: list[Any] = [ops.Field(rows, name) for name in columns]
    while len(values) > _MAX_HASHED_AT_ONCE:
        values = [*values[_MAX_HASHED_AT_ONCE:], RowHash(tuple(values[:_MAX_HASHED_AT_ONCE]))]
    return RowHash(tuple(values)).to_expr()


def _cut(share: int, rows: int) -> int:
    """The draw under which at least `share` of the rows fall, but for a chance of six standard deviations."""
    return math.ceil(_DRAWS * min((share + 6 * math.sqrt(share) + 30) / max(rows, 1), 1))
