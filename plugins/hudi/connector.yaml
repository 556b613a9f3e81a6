name: hudi
version: 1.0.0
abi: 1
description: Appends, upserts and deletes rows in an Apache Hudi copy-on-write table, in a folder or on S3.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column, truncate]
staging: {writes: 1, reads: [1], local: true}
buffer: {batch_size: 4MiB}
properties:
  - name: path
    place: true
    required: true
    type: location
    description: The table's own folder, as a path, a file:// URL or s3://BUCKET/FOLDER.
  - name: create_table_if_not_exists
    type: bool
    default: true
    description: Make a missing table from the sink's columns. Its folder must be empty.
  - name: hoodie.table.name
    aliases: [table.name]
    description: The name of a table that is made. The default is its folder's.
  - name: table.type
    values: [COPY_ON_WRITE]
    default: COPY_ON_WRITE
    description: Merge-on-read tables are not written.
  - name: index.type
    values: [BUCKET]
    default: BUCKET
    description: The index of a table with a key, which is Hudi's simple bucket index.
  - name: hoodie.bucket.index.num.buckets
    type: int
    min: 1
    max: 65536
    description: The file groups in each partition of a table with a key; 4 if not given.
  - name: precombine.field
    aliases: [write.precombine.field]
    description: The column whose greatest value wins among the rows of a key. Without one, the last row wins.
  - name: hoodie.datasource.write.partitionpath.field
    aliases: [partition_by]
    description: The columns whose values name a row's folder, separated by commas.
  - name: hoodie.datasource.write.hive_style_partitioning
    type: bool
    description: Name those folders COLUMN=VALUE; false if not given.
  - name: hoodie.datasource.write.partitionpath.urlencode
    type: bool
    description: Escape slashes and other special characters in those names; true if not given.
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
    description: How many of those follow the point. A value that needs more is refused.
  - name: hoodie.parquet.compression.codec
    values: [zstd, snappy, gzip, none]
    default: zstd
    description: How base files are compressed.
  - name: write.parquet.max.file.size
    type: size
    default: 120MiB
    min: 65536
    description: About the largest file of a table without a key. Unlike in Flink, a bare number is bytes.
  - name: write.merge.max_memory
    type: size
    default: 100MiB
    min: 65536
    description: The memory in which a commit compares keys. With more keys, it reads them several times. A bare number is bytes.
  - name: clean.retain_commits
    type: int
    default: 30
    min: 0
    max: 100000
    description: How many commits stay readable, at the least. Older ones are cleaned and archived, unless this is 0.
  - name: commit.takeover.timeout
    type: duration
    default: 30s
    min: 100
    description: How long other writers wait for a sign of life from a commit of this sink before they roll it back.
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
    description: The CA of the S3 server's certificate. Without it, the host machine's CAs are trusted.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
