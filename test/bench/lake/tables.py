"""The baseline of the Iceberg benchmark, and the check of what each arm has left."""

import functools
import glob
import time

import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable, Table


@functools.cache
def _rows(path: str):
    return pq.read_table(path).combine_chunks()


def _summary(table: Table) -> list[int]:
    rows = total = 0
    for batch in table.scan(selected_fields=("id",)).to_arrow_batch_reader():
        rows, total = rows + batch.num_rows, total + pc.sum(batch["id"]).as_py()
    return [len(table.snapshots()), rows, total]


def append(path: str, warehouse: str, commits: int) -> dict:
    """Appends a file's rows from memory, in equal commits. Only that is timed."""
    rows = _rows(path)
    catalog = SqlCatalog("bench", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=f"file://{warehouse}")
    catalog.create_namespace("shop")
    table, each = catalog.create_table("shop.orders", rows.schema), rows.num_rows // commits
    began = time.perf_counter_ns()
    for commit in range(commits):
        table.append(rows.slice(commit * each, each))
    return {"took": time.perf_counter_ns() - began, "summary": _summary(table)}


def summary(warehouse: str) -> list[int]:
    """Returns the snapshots, the rows and the sum of the ids of the table in a storage catalog."""
    versions = glob.glob(f"{warehouse}/shop/orders/metadata/v*.metadata.json")
    return _summary(StaticTable.from_metadata(max(versions, key=lambda name: (len(name), name))))
