"""Reads Hudi tables with the hudi package, and checks their files with pyarrow, DuckDB and fastavro."""

import io
import json
import re
import struct
import urllib.parse

import fastavro
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import readers
from hudi import HudiQueryType, HudiReadOptions, HudiTable

BASE_FILE = re.compile(r"(?:(.*)/)?([^/_]+)_[^/_]+_(\d+)\.parquet")


def _open(path, s3):
    scheme, _, rest = path.rpartition("://")
    return HudiTable(f"{scheme or 'file'}://{urllib.parse.quote(rest)}", readers.hudi_options(s3))


def rows(path, s3, columns, as_of=None):
    """Returns a snapshot, of the last instant or another."""
    options = HudiReadOptions().with_as_of_timestamp(as_of) if as_of else None
    return readers.rows(_open(path, s3).read(options), columns)


def changed_rows(path, s3, columns, after):
    """Returns the rows of an incremental query."""
    options = HudiReadOptions().with_query_type(HudiQueryType.Incremental).with_start_timestamp(after)
    return readers.rows(_open(path, s3).read(options), columns)


def duckdb_rows(path, s3, columns):
    """Returns what DuckDB finds in the files that the hudi package chooses."""
    files = [f"{path}/{s.base_file_relative_path()}" for s in _open(path, s3).get_file_slices()]
    return readers.rows(readers.duckdb_query("FROM read_parquet($files, union_by_name = true)", files, s3), columns)


def commits(path, s3):
    """Returns the completed commits of the active timeline, each with its time."""
    timeline = _open(path, s3).get_timeline()
    return [
        {"time": i.timestamp, **json.loads(timeline.get_instant_metadata_in_json(i))}
        for i in timeline.get_completed_commits()
    ]


def files(path, s3):
    """Returns the paths of all files within the table."""
    system, name = readers.filesystem(path, s3)
    found = system.get_file_info(pyarrow.fs.FileSelector(name, recursive=True, allow_not_found=True))
    return sorted(f.path[len(name) + 1 :] for f in found if f.is_file)


def avro(path, s3, name):
    """Returns the one record of an instant's Avro file."""
    (record,) = fastavro.reader(io.BytesIO(readers.read_bytes(f"{path}/{name}", s3)))
    return record


def _log_block(data):
    stream = io.BytesIO(data)

    def take(layout):
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    magic, size, version, block_type, headers, header, length = take(">6sqiiiii")
    assert (magic, size, version, block_type, headers, header) == (b"#HUDI#", len(data) - 14, 1, 3, 1, 2)
    schema = fastavro.parse_schema(json.loads(stream.read(length)))
    _, _, count = take(">qii")
    records = [fastavro.schemaless_reader(io.BytesIO(stream.read(*take(">i"))), schema) for _ in range(count)]
    assert take(">iq") == (0, len(data) - 8)
    return records


def archive(path, s3):
    """Returns the archived instants, oldest first."""
    names = [name for name in files(path, s3) if name.startswith(".hoodie/archived/.commits_")]
    entries = [entry for name in names for entry in _log_block(readers.read_bytes(f"{path}/{name}", s3))]
    return sorted(entries, key=lambda entry: entry["commitTime"])


def litter(path, s3):
    """Returns the files that are no part of a table at rest: staged, pending, or of no completed commit."""
    names = files(path, s3)
    done = {m[1] for name in names if (m := re.fullmatch(r"\.hoodie/(\d+)\.(commit|clean|rollback)", name))}
    done |= {entry["commitTime"] for entry in archive(path, s3)}

    def belongs(name):
        if m := re.fullmatch(r"\.hoodie/(\d+)\..*", name):
            return m[1] in done
        if m := BASE_FILE.fullmatch(name):
            return m[3] in done
        own = r"\.hoodie/(hoodie\.properties|archived/\.commits_.*|\.sinkhost/(pulse|ledger/\d+))"
        return re.fullmatch(own, name) or name.endswith(".hoodie_partition_metadata")

    return [name for name in names if not belongs(name)]


def audit(path, s3):
    """Checks each file of the active commits against its commit and against its own name."""
    names = files(path, s3)
    for commit in commits(path, s3):
        at = commit["time"]
        assert {f".hoodie/{at}.commit.requested", f".hoodie/{at}.inflight"} <= set(names), at
        columns = [field["name"] for field in json.loads(commit["extraMetadata"]["schema"])["fields"]]
        for partition, stats in commit["partitionToWriteStats"].items():
            assert f"{partition}/.hoodie_partition_metadata".lstrip("/") in names, partition
            for stat in stats:
                data = readers.read_bytes(f"{path}/{stat['path']}", s3)
                file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
                table = file.read()
                assert BASE_FILE.fullmatch(stat["path"]).groups("") == (partition, stat["fileId"], at), stat
                assert (len(data), table.num_rows) == (stat["fileSizeInBytes"], stat["numWrites"]), stat
                declared = json.loads(file.metadata.metadata[b"parquet.avro.schema"])
                fastavro.parse_schema(declared)
                assert [field["name"] for field in declared["fields"]] == table.column_names, stat
                assert table.column_names[5:] == columns, stat
                times, numbers, keys, folders, own = (column.to_pylist() for column in table.columns[:5])
                assert times.count(at) == stat["numInserts"] + stat["numUpdateWrites"], stat
                assert len(set(keys)) == len(set(numbers)) == table.num_rows, stat
                assert set(folders) <= {partition} and set(own) <= {stat["path"].rpartition("/")[2]}, stat
