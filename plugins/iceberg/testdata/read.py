"""Reads and writes tables with pyiceberg, which applies position deletes and refuses equality deletes."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import readers
from pyarrow.fs import FileSelector
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.partitioning import _to_partition_representation
from pyiceberg.table import StaticTable


def load(name, properties):
    """Takes the name of an icebergjava.Table and the sink's properties."""
    settings = readers.iceberg_properties(properties if "s3.endpoint" in properties else None)
    if "catalog.uri" in properties:
        return RestCatalog("test", uri=properties["catalog.uri"], **settings).load_table(name)
    return StaticTable.from_metadata(name, settings)


def rows(name, properties, where="true", columns=("*",)):
    return readers.rows(load(name, properties).scan(row_filter=where, selected_fields=tuple(columns)).to_arrow())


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


def misplaced(name, properties):
    """Returns the rows whose partition differs from what pyiceberg's transforms give, and the number of all."""
    table, wrong, count = load(name, properties), [], 0
    for task in table.scan().plan_files():
        data = pq.read_table(task.file.file_path)
        for position, field in enumerate(table.spec().fields):
            source = table.schema().find_field(field.source_id)
            transform = field.transform.transform(source.field_type)
            for value in data[source.name].to_pylist():
                if transform(_to_partition_representation(source.field_type, value)) != task.file.partition[position]:
                    wrong.append(f"{field.name} of {value!r} is not {task.file.partition[position]!r}")
        count += data.num_rows
    return {"wrong": wrong, "rows": count}


def tagged_rows(name, properties, tag):
    return readers.rows(load(name, properties).scan().use_ref(tag).to_arrow())
