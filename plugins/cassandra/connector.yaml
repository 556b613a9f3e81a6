name: cassandra
version: 1.0.0
abi: 1
description: Writes and deletes rows in a Cassandra table.
sink_types: [append-only, upsert, retract]
guarantee: at-least-once
features: [add_column, drop_column, truncate]
buffer: {batch_size: 4MiB}
properties:
  - name: cassandra.url
    place: true
    type: address
    port: 9042
    required: true
    description: HOST:PORT of a node of the datacenter, or several separated by commas. The port is 9042 if not given.
  - name: cassandra.datacenter
    required: true
    description: The datacenter whose nodes get the requests.
  - name: cassandra.keyspace
    place: true
    required: true
    description: The keyspace.
  - name: cassandra.table
    aliases: [table]
    place: true
    required: true
    description: The table, without its keyspace.
  - name: cassandra.username
    description: The role to log in as.
  - name: cassandra.password
    secret: true
    description: The role's password.
  - name: cassandra.ssl
    type: bool
    default: false
    description: Use TLS, and check each node's certificate.
  - name: ssl.root.cert
    type: pem
    description: The CA of the nodes' certificates; the host machine's CAs if not given.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
  - name: cassandra.discover_peers
    type: bool
    default: true
    description: Also connect to the datacenter's other nodes. Turn it off behind a proxy or a port mapping.
  - name: cassandra.consistency
    values: [local_quorum, quorum, each_quorum, all, local_one, one, two, three]
    default: local_quorum
    description: How many replicas must have a row before it counts as written.
  - name: cassandra.max_batch_rows
    type: int
    default: 512
    min: 1
    max: 65535
    description: The most rows in one request.
  - name: cassandra.max_batch_size
    type: size
    default: 5KiB
    min: 1
    max: 8388608
    description: The most data in one request, about as the server counts it. A larger row goes alone.
  - name: cassandra.max_row_size
    type: size
    default: 15MiB
    min: 1
    description: Larger rows are refused. Keep it below the server's native_transport_max_frame_size.
  - name: cassandra.concurrent_requests
    type: int
    default: 32
    min: 1
    max: 1024
    description: How many requests a writer has under way.
  - name: cassandra.request_timeout_ms
    type: int
    default: 12000
    min: 1
    max: 2147483647
    description: How long to wait for the reply to a request.
  - name: cassandra.max_clock_skew
    type: duration
    default: 1m
    min: 0
    description: Write nothing while a node's clock and the host's differ by more. 0 turns the check off.
