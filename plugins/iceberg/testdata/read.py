"""Reads and writes tables with pyiceberg, which applies position deletes and refuses equality deletes."""

import re

import pyarrow as pa
import readers
from pyarrow.fs import FileSelector
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable


def load(name, properties):
    """Takes the name of an icebergjava.Table and the sink's properties."""
    settings = readers.iceberg_properties(properties if "s3.endpoint" in properties else None)
    if "catalog.uri" in properties:
        return RestCatalog("test", uri=properties["catalog.uri"], **settings).load_table(name)
    return StaticTable.from_metadata(name, settings)


def rows(name, properties, where="true"):
    return readers.rows(load(name, properties).scan(row_filter=where).to_arrow())


def append(name, properties, values):
    table = load(name, properties)
    schema = table.schema().as_arrow()
    table.append(pa.Table.from_pylist([dict(zip(schema.names, values, strict=True))], schema))


def latest_rows(name, properties):
    """pyiceberg stops at the hint, which a killed host leaves one behind until the commit is repeated."""
    if "catalog.uri" in properties:
        return rows(name, properties)
    files, folder = readers.filesystem(name + "/metadata", properties)
    found = (re.fullmatch(r"v(\d+)\.metadata\.json", f.base_name) for f in files.get_file_info(FileSelector(folder)))
    return rows(f"{name}/metadata/v{max(int(match[1]) for match in found if match)}.metadata.json", properties)
