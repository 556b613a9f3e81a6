name: mysql
version: 1.0.0
abi: 1
description: Appends, upserts and deletes rows in a MySQL or MariaDB table.
aliases:
  - {name: jdbc, property: jdbc.url, prefix: "jdbc:mysql:"}
  - {name: jdbc, property: jdbc.url, prefix: "jdbc:mariadb:"}
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column, truncate, unchanged]
staging: {writes: 1, reads: [1]}
buffer: {batch_size: 4MiB}
properties:
  - name: host
    place: true
    type: address
    port: 3306
    description: The server's name or IP address. Required without jdbc.url.
  - name: port
    place: true
    type: int
    min: 1
    max: 65535
    description: The server's port; 3306 if not given.
  - name: user
    description: The user to log in as. Required unless jdbc.url names it.
  - name: password
    secret: true
    description: The user's password.
  - name: database
    place: true
    aliases: [database.name]
    description: The table's database. Required unless jdbc.url names it.
  - name: table
    place: true
    aliases: [table.name]
    required: true
    description: The table, as written, without quotes or database.
  - name: jdbc.url
    place: true
    type: address
    port: 3306
    secret: true
    description: "jdbc:mysql://HOST:PORT/DATABASE?PARAMETERS or jdbc:mariadb://..., in place of host, port and database."
  - name: ssl_mode
    values: [disable, prefer, require, verify-ca, verify-full]
    description: Whether TLS is used and how the server is checked. If not given, verify-full with ssl.root.cert, require with ssl.cert, and otherwise prefer.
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
  - name: staging.database
    description: The database of the two tables that coordinated commits use; the table's own if not given.
  - name: extra_digits
    values: [refuse, round]
    default: refuse
    description: What becomes of a number or a time with more digits than its column keeps. A key is never rounded, nor a number to an integer.
  - name: statement_timeout
    aliases: [jdbc.query.timeout]
    type: duration
    description: The longest to wait for one statement, after which the connection is given up; no limit if not given.
  - name: idle_in_transaction_timeout
    type: duration
    default: 60s
    min: 1000
    max: 2000000000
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
  - name: schema.name
    description: MySQL has no schemas within a database, so this can only repeat the database's name.
  - name: batch.insert.rows
    type: int
    description: No effect; the host sizes batches.
  - name: jdbc.auto.commit
    type: bool
    description: No effect; rows are always written in transactions.
