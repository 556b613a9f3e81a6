"""Makes what the package's own test reads."""

import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import readers


def write(location, s3):
    columns = [
        pa.array([2**63 - 1, None]),
        pa.array([0.1, None], pa.float32()),
        pa.array([float("-inf"), None]),
        pa.array([decimal.Decimal("-1.50"), None]),
        pa.array([b"\x00\xff", None]),
        pa.array([3789548, None], pa.date32()),
        pa.array([1, None], pa.time64("us")),
        pa.array([-1, None], pa.timestamp("us", "UTC")),
        pa.array([[1.0, None], None]),
        pa.array([{"a": True}, None]),
        pa.array([[("k", 1.5)], None], pa.map_(pa.string(), pa.float64())),
    ]
    system, name = readers.filesystem(location, s3)
    pq.write_table(pa.table(columns, names=list("abcdefghijk")), name, filesystem=system)


def fail():
    raise ValueError("as asked")
