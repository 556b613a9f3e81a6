name: postgres
version: 1.0.0
abi: 1
description: Appends, upserts and deletes rows in a Postgres table.
aliases:
  - {name: jdbc, property: jdbc.url, prefix: "jdbc:postgresql:"}
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column, drop_column, truncate, unchanged]
staging: {writes: 1, reads: [1]}
buffer: {batch_size: 16MiB}
properties:
  - name: host
    place: true
    type: address
    port: 5432
    description: The server's name or IP address. Required without jdbc.url.
  - name: port
    place: true
    type: int
    min: 1
    max: 65535
    description: The server's port; 5432 if not given.
  - name: user
    description: The role to log in as. Required unless jdbc.url names it.
  - name: password
    secret: true
    description: The role's password.
  - name: database
    place: true
    aliases: [database.name]
    description: The database. Required unless jdbc.url names it.
  - name: schema
    place: true
    aliases: [schema.name]
    description: The table's schema, as written; if not given, the first of jdbc.url's currentSchema, or else public.
  - name: table
    place: true
    aliases: [table.name]
    required: true
    description: The table or view, as written, without quotes or schema.
  - name: jdbc.url
    place: true
    type: address
    port: 5432
    secret: true
    description: "jdbc:postgresql://HOST:PORT/DATABASE?PARAMETERS, in place of host, port and database."
  - name: ssl_mode
    values: [disable, allow, prefer, require, verify-ca, verify-full]
    description: Whether TLS is used and how the server is checked, as in libpq; prefer if not given.
  - name: ssl.root.cert
    type: pem
    description: The CA of the server's certificate. Required for verify-ca; without it, verify-full trusts the host machine's CAs.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
  - name: create_table_if_not_exists
    type: bool
    default: false
    description: Create a missing table from the sink's columns, with a primary key unless the sink is append-only.
  - name: staging.schema
    description: The schema of the two tables that coordinated commits use; the table's own if not given.
  - name: zero_bytes
    values: [refuse, strip, replace]
    default: refuse
    description: What becomes of a zero byte in text, which Postgres cannot hold. replace writes U+FFFD.
  - name: statement_timeout
    aliases: [jdbc.query.timeout]
    type: duration
    max: 2147483647
    description: The longest that one statement may run; the server's setting if not given.
  - name: idle_in_transaction_timeout
    type: duration
    default: 60s
    min: 100
    max: 2147483647
    description: How long the server lets a paused or lost host keep a transaction open.
  - name: tcp.keepalive.enable
    type: bool
    default: false
    description: Use the three settings below in place of the host's own TCP keep-alive settings.
  - name: tcp.keepalive.idle
    type: duration
    default: 600s
    min: 1000
    description: Quiet time before the first keep-alive probe.
  - name: tcp.keepalive.interval
    type: duration
    default: 10s
    min: 1000
    description: Time between keep-alive probes.
  - name: tcp.keepalive.count
    type: int
    default: 3
    min: 1
    max: 127
    description: Unanswered probes after which the connection counts as dead.
  - name: max_batch_rows
    type: int
    description: No effect; the host sizes batches.
  - name: batch.insert.rows
    type: int
    description: No effect; the host sizes batches.
  - name: jdbc.auto.commit
    type: bool
    description: No effect; rows are always written in transactions.
