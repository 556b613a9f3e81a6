"""Says what pyarrow and DuckDB make of a file's footer."""

import pyarrow.parquet as pq
import readers


def schema(path):
    """Returns the schema as Parquet's own tools print it, on one line."""
    return " ".join(" ".join(str(pq.ParquetFile(path).schema).splitlines()[2:-1]).split())


def chunks(path):
    """Returns the codec of each column of the first row group, and whether it has a dictionary and bounds."""
    group = pq.read_metadata(path).row_group(0)
    columns = (group.column(i) for i in range(group.num_columns))
    return [f"{c.compression} {c.has_dictionary_page} {c.statistics.has_min_max}" for c in columns]


def counts(path, conditions):
    """Returns how many rows DuckDB, which skips row groups by their bounds, finds for each condition."""
    run = readers.duckdb_connection().execute
    return [run(f"SELECT count(*) FROM read_parquet(?) WHERE {c}", [path]).fetchall()[0][0] for c in conditions]
