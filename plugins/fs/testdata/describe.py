"""What pyarrow makes of a Parquet file's footer."""

import pyarrow.parquet as pq


def types(path):
    """Returns each column's Arrow type."""
    return {field.name: str(field.type) for field in pq.read_schema(path)}


def chunks(path):
    """Returns the codec, the least and the greatest value of the first column in each row group."""
    footer = pq.read_metadata(path)
    found = (footer.row_group(n).column(0) for n in range(footer.num_row_groups))
    return [f"{chunk.compression} {chunk.statistics.min} {chunk.statistics.max}" for chunk in found]


def count(paths):
    """Returns the number of values in the files' first column."""
    return sum(pq.read_table(path, columns=["id"]).num_rows for path in paths)
