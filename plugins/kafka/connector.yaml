name: kafka
version: 1.0.0
abi: 1
description: Produces rows, upserts or Debezium's changes to a Kafka topic.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
features: [add_column, drop_column]
staging: {writes: 1, reads: [1]}
buffer: {batch_size: 2MiB}
properties:
  - name: properties.bootstrap.server
    place: true
    aliases: [kafka.brokers, properties.bootstrap.servers]
    type: address
    port: 9092
    required: true
    description: Brokers to start from, as HOST:PORT with commas between. The port defaults to 9092.
  - name: topic
    place: true
    aliases: [kafka.topic]
    required: true
    description: The topic.
  - name: format
    values: [plain, upsert, debezium]
    description: What a record means. The default follows the sink's type.
  - name: encode
    values: [json]
    default: json
    description: How a value is written.
  - name: key_encode
    values: [json, text, bytes]
    default: json
    description: A key is an object of the key columns, the text of its one column, or the bytes of its one bytea column.
  - name: schemas.enable
    type: bool
    description: Wrap keys and values in Kafka Connect's schema and payload. The default is true for debezium alone.
  - name: timestamptz.handling.mode
    values: [utc_string, utc_without_suffix, milli, micro]
    description: How a timestamptz is written.
  - name: timestamp.handling.mode
    values: [milli, string]
    description: How a timestamp is written.
  - name: time.handling.mode
    values: [milli, string]
    description: How a time is written.
  - name: date.handling.mode
    values: [number, unix_day, string]
    description: How a date is written.
  - name: jsonb.handling.mode
    values: [string, dynamic]
    description: Write jsonb as a string that holds the JSON text, or as the value itself.
  - name: float.handling.mode
    values: [string, "null"]
    description: Write NaN and infinite floats as the strings NaN, Infinity and -Infinity, or as null. With schemas.enable they are refused unless this is given.
  - name: properties.security.protocol
    values: [plaintext, ssl, sasl_plaintext, sasl_ssl]
    default: plaintext
    description: Whether TLS and SASL are used.
  - name: properties.sasl.mechanism
    values: [PLAIN, SCRAM-SHA-256, SCRAM-SHA-512]
    default: PLAIN
    description: How to log in.
  - name: properties.sasl.username
    description: The user to log in as.
  - name: properties.sasl.password
    secret: true
    description: The user's password.
  - name: properties.ssl.ca.location
    aliases: [properties.ssl.ca.pem]
    type: pem
    description: The CA of the brokers' certificates. Without it, the machine's CAs are trusted.
  - name: properties.ssl.certificate.location
    aliases: [properties.ssl.certificate.pem]
    type: pem
    description: A client certificate.
  - name: properties.ssl.key.location
    aliases: [properties.ssl.key.pem]
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
  - name: properties.ssl.endpoint.identification.algorithm
    values: [https, none]
    default: https
    description: With none, a broker's certificate need not have its name. That needs a CA.
  - name: properties.client.id
    default: sinkhost
    description: The name under which brokers log the sink and apply their quotas.
  - name: properties.allow.auto.create.topics
    type: bool
    default: false
    description: Ask the brokers to create a missing topic, which they do if they have auto.create.topics.enable.
  - name: properties.compression.codec
    aliases: [properties.compression.type]
    values: [none, gzip, snappy, lz4, zstd]
    default: none
    description: How batches of records are compressed.
  - name: properties.batch.size
    type: size
    default: 1000000
    min: 1
    max: 16777216
    description: The most that one batch of records holds before it is compressed, unless it is a single record.
  - name: properties.enable.idempotence
    type: bool
    default: true
    description: Number the batches, so that a broker knows one that is sent again. Coordinated epochs always do.
  - name: properties.message.timeout.ms
    type: int
    default: 60000
    min: 100
    max: 300000
    description: How long a batch is sent again before the host takes over the healing.
  - name: properties.retry.interval
    aliases: [properties.retry.backoff.ms]
    default: 100ms
    description: The first wait before a batch is sent again, as a duration or in milliseconds.
  - name: properties.transaction.timeout.ms
    type: int
    default: 900000
    min: 1000
    max: 2147483647
    description: How long a coordinated epoch may take from its first record to its commit. The brokers' transaction.max.timeout.ms bounds it.
  - name: transactional.id.prefix
    default: sinkhost-
    description: What the ids of transactions start with, for an ACL.
  - name: properties.request.required.acks
    aliases: [properties.acks]
    values: [all, "-1", "0", "1"]
    description: No effect; every batch waits for all replicas that are in sync.
  - name: properties.max.in.flight.requests.per.connection
    type: int
    description: No effect; a partition has one batch in flight.
  - name: properties.retry.max
    aliases: [properties.message.send.max.retries]
    type: int
    description: No effect; properties.message.timeout.ms bounds the retries.
  - name: properties.message.max.bytes
    type: int
    description: No effect; the topic decides what is too large.
  - name: properties.batch.num.messages
    type: int
    description: No effect; the host gathers rows.
  - name: properties.queue.buffering.*
    description: No effect; the host gathers rows.
