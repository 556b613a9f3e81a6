"""Makes Parquet files with writers that are not ours."""

import pyarrow as pa
import pyarrow.parquet as pq
import readers


def arrow(source, target, options):
    """Copies a file through pyarrow."""
    pq.write_table(pq.ParquetFile(source, page_checksum_verification=True).read(), target, **options)


def duckdb(source, target):
    """Copies a file through DuckDB."""
    readers.duckdb_connection().read_parquet(source).write_parquet(target)


def zeros(target, count):
    """Writes a small file whose one page is very large."""
    table = pa.table({"text": ["0" * count]})
    pq.write_table(table, target, compression="zstd", use_dictionary=False, write_statistics=False)
