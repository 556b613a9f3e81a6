name: fs
version: 1.0.0
abi: 1
description: Writes JSON lines, CSV or Parquet files into a folder.
aliases:
  - name: file
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column, drop_column]
staging: {writes: 1, reads: [1], local: true}
buffer: {batch_size: 1MiB}
properties:
  - name: fs.path
    aliases: [output.path]
    type: folder
    required: true
    description: The folder. It is created if it is missing.
  - name: encode
    values: [json, csv, parquet]
    default: json
    description: One JSON object a line, CSV, or Parquet.
  - name: format
    description: RisingWave's FORMAT, plain or upsert. It has no effect, since the sink's type decides whether rows get an op.
  - name: max_row_count
    type: int
    default: 10240
    min: 1
    description: Start a new file after this many rows.
  - name: max_file_size
    type: size
    default: 1GiB
    min: 1
    description: Start a new file after the row that reaches this size. For Parquet, the size is an estimate.
  - name: rollover_seconds
    type: int
    default: 10
    min: 1
    max: 31536000
    description: Start a new file when the open one is this old. Every checkpoint starts a new one too.
  - name: path_partition_prefix
    values: [none, month, day, hour]
    default: none
    description: Put each file in a folder named after the UTC time at which it was begun, such as 2026-04, 2026-04-01 or 2026-04-01 12:00.
  - name: op_field
    description: The name of a first field that holds each row's op. The default is op, and for an append-only sink no such field.
  - name: csv.delimiter
    aliases: [delimiter]
    default: ","
    description: The character between CSV cells.
  - name: csv.header
    type: bool
    default: true
    description: Start each CSV file with the column names.
  - name: timestamptz.handling.mode
    values: [utc_string, utc_without_suffix, milli, micro]
    default: utc_string
    description: How a timestamptz is written in JSON and CSV.
  - name: jsonb.handling.mode
    values: [string, dynamic]
    default: string
    description: In JSON and CSV, write jsonb as a string that holds the JSON text, or as the value itself.
  - name: float.handling.mode
    values: [string, "null"]
    default: string
    description: In JSON and CSV, write NaN and infinite floats as the strings NaN, Infinity and -Infinity, or as null.
  - name: parquet.compression
    values: [zstd, snappy, gzip, none]
    default: zstd
    description: How Parquet's pages are compressed.
  - name: parquet.decimal.precision
    type: int
    default: 38
    min: 1
    max: 38
    description: The number of digits of every decimal in Parquet.
  - name: parquet.decimal.scale
    type: int
    default: 10
    min: 0
    max: 38
    description: How many of those follow the point. A value that needs more is refused.
