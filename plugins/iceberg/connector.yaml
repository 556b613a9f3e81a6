name: iceberg
version: 1.0.0
abi: 1
description: Appends, upserts and deletes rows in an Apache Iceberg table, in a folder or on S3.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column]
staging: {writes: 1, reads: [1], local: true}
buffer: {batch_size: 4MiB, max_size: 8MiB}
properties:
  - name: warehouse.path
    place: true
    type: location
    description: A folder, a file:// URL or s3://BUCKET/FOLDER. A storage catalog needs it, and keeps the table in DATABASE/TABLE below it.
  - name: database.name
    place: true
    description: The table's namespace, with dots between its levels. Without it, that is what precedes the last dot of table.name.
  - name: table.name
    place: true
    required: true
    description: The table.
  - name: create_table_if_not_exists
    type: bool
    default: false
    description: Make a missing table, and its namespace, from the sink's columns.
  - name: partition_by
    description: "The partitions of a table that is made, such as region, day(at), bucket(16, id), truncate(2, code). An existing table keeps its own."
  - name: table.properties.*
    description: A property of a table that is made, such as table.properties.write.parquet.compression-codec = snappy.
  - name: decimal.precision
    type: int
    default: 38
    min: 1
    max: 38
    description: The digits of a decimal column that is made.
  - name: decimal.scale
    type: int
    default: 10
    min: 0
    max: 38
    description: How many of those follow the point.
  - name: add_missing_columns
    type: bool
    description: Add the columns that a sink is opened with and the table lacks. The default is create_table_if_not_exists.
  - name: ignore_column_defaults
    type: bool
    default: false
    description: When a pipeline's source gets a column with a default, leave it NULL in the rows so far instead of stopping.
  - name: catalog.type
    place: true
    default: storage
    description: storage or rest.
  - name: catalog.uri
    place: true
    type: address
    description: The URL of a REST catalog, up to and without /v1.
  - name: catalog.warehouse
    place: true
    description: The warehouse to ask a REST catalog for, if it goes by a name. The default is warehouse.path.
  - name: catalog.token
    secret: true
    description: A bearer token.
  - name: catalog.credential
    secret: true
    description: CLIENT_ID:SECRET, or a secret alone, to get tokens with by OAuth2.
  - name: catalog.oauth2_server_uri
    type: address
    description: The URL to get tokens at. The default is the catalog's /v1/oauth/tokens.
  - name: catalog.scope
    default: catalog
    description: The scope to ask tokens for.
  - name: catalog.timeout
    type: duration
    default: 1m
    min: 1
    description: How long a request to a REST catalog may take.
  - name: catalog.name
    description: RisingWave's name for the catalog. It has no effect.
  - name: s3.endpoint
    place: true
    type: address
    port: 443
    description: The S3 server's URL. The default is AWS.
  - name: s3.region
    description: The bucket's region; us-east-1 if not given.
  - name: s3.access.key
    description: The id of the access key. Required for S3.
  - name: s3.secret.key
    secret: true
    description: Its secret. Required for S3.
  - name: s3.session.token
    secret: true
    description: The token of temporary credentials.
  - name: s3.path.style.access
    type: bool
    description: Put the bucket in the path and not in the host name. The default is true with s3.endpoint.
  - name: s3.assume_role
    description: The ARN of a role to assume with the access key.
  - name: s3.sts.endpoint
    type: address
    port: 443
    description: Where to assume it. The default is s3.endpoint, or AWS.
  - name: ssl.root.cert
    type: pem
    description: The CA of the certificates of S3 and the catalog. Without it, the host machine's CAs are trusted.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
  - name: commit_retry_num
    type: int
    default: 8
    min: 0
    max: 1000
    description: How often a commit is tried again before the host heals the sink. Losing to another writer of the same sink does not count.
  - name: upsert.index.size
    type: size
    default: 12MiB
    min: 1024
    max: 201326592
    description: The memory in which each writer, and the coordinator, follows an epoch's keys, at 32 bytes each. More keys go to files beside the epoch's.
  - name: enable_snapshot_expiration
    type: bool
    default: false
    description: Expire the table's old snapshots, whoever wrote them, after every tenth commit.
  - name: snapshot_expiration_max_age_millis
    type: int
    min: 0
    description: The age at which a snapshot expires. The default is the table's history.expire.max-snapshot-age-ms, or five days.
  - name: snapshot_expiration_retain_last
    type: int
    min: 1
    description: How many stay whatever their age. The default is the table's history.expire.min-snapshots-to-keep, or 1.
  - name: write_mode
    default: merge-on-read
    description: Only merge-on-read.
  - name: format_version
    default: "2"
    description: Only 2.
  - name: is_exactly_once
    type: bool
    description: RisingWave's choice of its own commit protocol. It has no effect; commit.mode decides the guarantee.
