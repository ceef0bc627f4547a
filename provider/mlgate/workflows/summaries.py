"""How a report names the rows that it is about."""

from mlgate.column_names import unquoted
from mlgate.report import DataSummary
from mlgate.tables.table import Table


def summarise(table: Table, *, rows: int | None = None, fingerprint: str | None = None) -> DataSummary:
    """Give `rows` if they have been counted already, which saves a scan."""
    kinds = {name: table.kind(name) if name in table.schema else "unread" for name in table.header or table.schema}
    return DataSummary(
        source=table.source,
        columns={unquoted(name): kind for name, kind in kinds.items()},
        rows=table.row_count if rows is None else rows,
        fingerprint=fingerprint,
    )
