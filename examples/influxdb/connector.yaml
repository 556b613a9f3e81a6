name: influxdb
version: 1.0.0
abi: 1
description: Writes each row to InfluxDB as a point.
sink_types: [append-only]
guarantee: at-least-once
buffer: {batch_size: 1MiB}
properties:
  - name: url
    type: address
    required: true
    description: The server's http or https URL, such as http://localhost:8086.
  - name: database
    required: true
    description: The database, which must exist.
  - name: retention.policy
    description: The retention policy, if not the database's default.
  - name: measurement
    required: true
    description: The measurement.
  - name: tags
    description: The columns that become tags, with commas between. The others become fields.
  - name: time.column
    description: The timestamptz, timestamp or date column that is a point's time. Without it, that is when the row was written.
  - name: merge
    type: bool
    default: "false"
    description: Accept that InfluxDB makes one point of rows that are equal in the tags and the time column.
  - name: username
    description: The user.
  - name: password
    secret: true
    description: The user's password.
  - name: token
    secret: true
    description: An API token, in place of a user.
  - name: ssl.root.cert
    type: pem
    description: The CA of the server's certificate. Without it, the host machine's CAs are trusted.
  - name: compression
    values: [gzip, none]
    default: gzip
    description: How requests are compressed.
  - name: timeout
    type: duration
    default: 30s
    min: 1
    max: 3600000
    description: How long to wait for the server at a time.
