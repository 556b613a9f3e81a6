name: s3
version: 1.0.0
abi: 1
description: Writes JSON lines, CSV or Parquet files into an S3 bucket.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column, drop_column]
staging: {writes: 1, reads: [1], local: true}
buffer: {batch_size: 1MiB}
properties:
  - name: s3.bucket_name
    required: true
    place: true
    description: The bucket, which must exist.
  - name: s3.path
    type: prefix
    place: true
    description: The folder in it. The default is the bucket's top.
  - name: s3.endpoint
    aliases: [s3.endpoint_url]
    type: address
    port: 443
    place: true
    description: The server, such as http://minio:9000. Without a scheme it is https. The default is AWS in the region.
  - name: s3.region
    aliases: [s3.region_name]
    default: us-east-1
    description: The bucket's region.
  - name: s3.access.key
    aliases: [s3.credentials.access]
    required: true
    description: The access key's id.
  - name: s3.secret.key
    aliases: [s3.credentials.secret]
    required: true
    secret: true
    description: Its secret.
  - name: s3.session.token
    secret: true
    description: The token of temporary keys.
  - name: s3.assume_role
    description: The ARN of a role to assume with those keys.
  - name: s3.sts.endpoint
    type: address
    port: 443
    description: Where to assume it. The default is s3.endpoint, or for AWS its STS in the region.
  - name: s3.path.style.access
    type: bool
    description: Put the bucket in the URL's path instead of its host name. The default is true if an endpoint is given.
  - name: ssl.root.cert
    type: pem
    description: The CA of the server's certificate; the host machine's CAs if not given.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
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
    max: 4294967296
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
