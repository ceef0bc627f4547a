"""Delta and Iceberg tables that have had appends, a delete, a new column and an overwrite."""

from datetime import UTC, datetime

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import StringType


def day(number, ids, **more):
    at = pa.array([datetime(2026, 3, number, 12, tzinfo=UTC)] * len(ids), pa.timestamp("us", "UTC"))
    return pa.table({"id": ids, "at": at, "shop": [f"shop {each % 2}" for each in ids], **more})


def delta(uri, keys=None):
    write_deltalake(uri, day(1, [1, 2, 3, 4]), partition_by="shop", storage_options=keys)
    write_deltalake(uri, day(2, [5, 6]), mode="append", storage_options=keys)
    DeltaTable(uri, storage_options=keys).delete("id = 2")
    write_deltalake(uri, day(3, [7], tier=["gold"]), mode="append", schema_mode="merge", storage_options=keys)
    write_deltalake(uri, day(4, [8, 9], tier=["tin", None]), mode="overwrite", storage_options=keys)
    write_deltalake(uri, day(5, [10], tier=["tin"]), mode="append", storage_options=keys)
    return DeltaTable(uri, storage_options=keys)


def iceberg(folder, warehouse=None, keys=None):
    catalog = SqlCatalog(
        "lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=warehouse or f"file://{folder}", **keys or {}
    )
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders", day(1, [1]).schema)
    table.append(day(1, [1, 2, 3, 4]))
    table.append(day(2, [5, 6]))
    table.delete("id = 2")
    with table.update_schema() as update:
        update.add_column("tier", StringType())
    table.append(day(3, [7], tier=["gold"]))
    table.overwrite(day(4, [8, 9], tier=["tin", None]))
    table.append(day(5, [10], tier=["tin"]))
    return table


def spoil_column(file, name):
    """Overwrite one column's pages in a Parquet file, so that reading it fails."""
    footer = parquet.read_metadata(file)
    chunk = footer.row_group(0).column(footer.schema.names.index(name))
    with file.open("r+b") as stream:
        stream.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        stream.write(b"\xff" * chunk.total_compressed_size)
