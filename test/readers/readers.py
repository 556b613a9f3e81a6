"""What the tests' scripts share: one spelling of values, and each reader's settings.

`s3` is the map of s3server's Properties, or None for files in folders. The settings always name the endpoint,
the region and the keys, so that no reader looks for them elsewhere.
"""

import datetime
import functools
import math
import struct
import tempfile

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def rows(table, columns=None):
    """Returns an Arrow table, or a list of record batches, as lists of values.

    NULL is None. Booleans, integers and strings are themselves, a list is one, and structs and maps are
    objects. The rest is text: floats as "0.1", "-2", "NaN" and "-Infinity"; decimals at the column's scale;
    bytes in hex; "2021-04-01", "12:34:56.789000" and "2021-04-01 12:34:56.789000", with nine digits only if
    they are needed, and with a final "Z" if the type has a zone.
    """
    if isinstance(table, list):
        return [row for batch in table for row in rows(batch, columns)]
    if columns is not None:
        table = table.select(columns)
    return [list(row) for row in zip(*map(_column, table.columns), strict=True)]


def _column(column):
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return column.to_pylist()
    return [_value(scalar) for scalar in column]


def _value(scalar):
    kind, types = scalar.type, pa.types
    if not scalar.is_valid:
        return None
    if isinstance(kind, pa.UuidType):
        return str(scalar.as_py())
    if isinstance(kind, pa.BaseExtensionType) or types.is_dictionary(kind):
        return _value(scalar.value)
    if types.is_map(kind):
        return {str(_value(entry[0])): _value(entry[1]) for entry in scalar.values}
    if types.is_struct(kind):
        return {kind.field(i).name: _value(scalar[i]) for i in range(kind.num_fields)}
    if types.is_nested(kind):
        return _column(scalar.values)
    if types.is_date32(kind):
        return _date(scalar.value)
    if types.is_time(kind):
        return _time(scalar.value, kind.unit)
    if types.is_timestamp(kind):
        days, rest = divmod(scalar.value, 86400 * PER_SECOND[kind.unit])
        return f"{_date(days)} {_time(rest, kind.unit)}{'Z' if kind.tz else ''}"
    value = scalar.as_py()
    if types.is_floating(kind):
        return _float(value, types.is_float32(kind))
    if types.is_decimal(kind):
        return format(value, "f")
    return value.hex() if isinstance(value, bytes) else value


def _date(days):
    # Python's dates end with the year 9999, and the calendar repeats every 400 years.
    cycles, days = divmod(days, 146097)
    date = datetime.date(1970, 1, 1) + datetime.timedelta(days)
    return f"{date.year + 400 * cycles:04}-{date:%m-%d}"


def _time(ticks, unit):
    seconds, nanos = divmod(ticks * (10**9 // PER_SECOND[unit]), 10**9)
    fraction = f"{nanos:09}".removesuffix("000")
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction}"


def _float(value, single):
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    if single:
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        value = next(v for v in shorter if struct.pack("f", v) == struct.pack("f", value))
    return repr(value).removesuffix(".0")


@functools.cache
def _s3_filesystem(endpoint, region, access_key, secret_key):
    return pyarrow.fs.S3FileSystem(
        endpoint_override=endpoint, region=region, access_key=access_key, secret_key=secret_key
    )


def filesystem(location, s3=None):
    """Returns pyarrow's file system for a path, a file: URL or an S3 URL, and the name within it."""
    scheme, _, rest = location.partition("://")
    if scheme in ("s3", "s3a", "s3n"):
        return _s3_filesystem(s3["s3.endpoint"], s3["s3.region"], s3["s3.access.key"], s3["s3.secret.key"]), rest
    return pyarrow.fs.LocalFileSystem(), "/" + location.removeprefix("file:").lstrip("/")


def read_bytes(location, s3=None):
    """Returns a whole file."""
    files, name = filesystem(location, s3)
    with files.open_input_stream(name, compression=None) as stream:
        return stream.read()


def iceberg_properties(s3):
    """Returns the properties of a pyiceberg catalog, or of StaticTable.from_metadata."""
    if not s3:
        return {}
    return {
        "s3.endpoint": s3["s3.endpoint"],
        "s3.region": s3["s3.region"],
        "s3.access-key-id": s3["s3.access.key"],
        "s3.secret-access-key": s3["s3.secret.key"],
        "s3.resolve-region": "false",
    }


def hudi_options(s3):
    """Returns the options of a HudiTable."""
    if not s3:
        return {}
    return {
        "aws_endpoint": s3["s3.endpoint"],
        "aws_region": s3["s3.region"],
        "aws_access_key_id": s3["s3.access.key"],
        "aws_secret_access_key": s3["s3.secret.key"],
        "aws_allow_http": "true",
    }


@functools.cache
def duckdb_connection():
    """Returns a connection that has the built-in extensions alone, and so cannot read S3 itself."""
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def duckdb_query(sql, files, s3=None):
    """Returns the Arrow table of a query in which $files is a list of local copies of the files."""
    with tempfile.TemporaryDirectory() as folder:
        copies = [f"{folder}/{n}" for n in range(len(files))]
        for location, copy in zip(files, copies, strict=True):
            with open(copy, "wb") as out:
                out.write(read_bytes(location, s3))
        return duckdb_connection().sql(sql, params={"files": copies}).to_arrow_table()


def arrow_rows(files, s3=None):
    """Returns the rows of Parquet files as pyarrow reads them."""
    found = []
    for location in files:
        system, name = filesystem(location, s3)
        with pq.ParquetFile(name, filesystem=system, page_checksum_verification=True) as file:
            found += rows(file.read())
    return found


def arrow_rows_by_file(files, s3=None):
    """Returns a list of rows for each file."""
    return [arrow_rows([location], s3) for location in files]


def duckdb_rows(files, s3=None):
    """Returns the rows of Parquet files as DuckDB reads them."""
    return rows(duckdb_query("FROM read_parquet($files)", files, s3)) if files else []
