name: redis
version: 1.0.0
abi: 1
description: Writes rows to Redis as strings, hashes, places, stream entries or messages.
sink_types: [append-only, upsert, retract]
guarantee: at-least-once
features: [add_column, drop_column]
buffer: {batch_size: 2MiB}
properties:
  - name: redis.url
    place: true
    type: address
    port: 6379
    required: true
    secret: true
    description: "redis://USER:PASSWORD@HOST:PORT/DATABASE, of which only the host is needed, or rediss://... for TLS. A JSON array of URLs selects cluster mode."
  - name: username
    description: The ACL user, if the URL has none.
  - name: password
    secret: true
    description: The password, if the URL has none.
  - name: ssl.root.cert
    type: pem
    description: The CA of the server's certificate. Without it, the host machine's CAs are trusted.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
  - name: redis_value_type
    values: [string, hash, geospatial, stream, pubsub]
    default: string
    description: What a row becomes.
  - name: format
    values: [plain, upsert]
    description: plain has inserts only. The default follows the sink's type.
  - name: encode
    values: [json, template]
    description: How a value is written. The default is template with value_format, and otherwise json.
  - name: key_encode
    values: [json, text]
    description: Without key_format, a key is a JSON object of the key columns, which is the default, or the text of its one column.
  - name: key_format
    place: true
    description: "The template of a key, such as cart:{id}, with every key column and no other. For a stream, that of the entry's field; data if not given."
  - name: value_format
    description: The template of a value, with any columns.
  - name: longitude
    description: For geospatial, the column of the longitude.
  - name: latitude
    description: For geospatial, the column of the latitude.
  - name: member
    description: For geospatial, the key column that names the member.
  - name: stream
    place: true
    description: The stream's name.
  - name: stream_column
    place: true
    description: The column that has each row's stream, in place of stream.
  - name: channel
    place: true
    description: For pubsub, the channel's name.
  - name: channel_column
    place: true
    description: The column that has each row's channel, in place of channel.
  - name: op_field
    description: For stream and pubsub, a first JSON field with Insert, Delete, UpdateDelete or UpdateInsert. Without it they take only inserts.
  - name: wait.replicas
    type: int
    default: 0
    min: 0
    max: 1000
    description: How many replicas must have a row before it counts as written.
  - name: wait.timeout
    type: duration
    default: 10s
    min: 1
    max: 300000
    description: How long to wait for those replicas before the host takes over the healing.
  - name: timeout
    type: duration
    default: 30s
    min: 100
    max: 300000
    description: The longest to wait for a connection, or for the replies to one pipeline.
  - name: retry.max
    type: int
    default: 8
    min: 0
    max: 100
    description: How often commands that Redis refuses for now are sent again, after pauses that double from 50 ms, before the host takes over the healing.
  - name: timestamptz.handling.mode
    values: [utc_string, utc_without_suffix, milli, micro]
    description: How JSON has a timestamptz.
  - name: timestamp.handling.mode
    values: [milli, string]
    description: How JSON has a timestamp.
  - name: time.handling.mode
    values: [milli, string]
    description: How JSON has a time.
  - name: date.handling.mode
    values: [number, unix_day, string]
    description: How JSON has a date.
  - name: jsonb.handling.mode
    values: [string, dynamic]
    description: Whether JSON has a jsonb as a string that holds its text, or as the value itself.
  - name: float.handling.mode
    values: [string, "null"]
    description: Whether JSON has NaN and infinite floats as strings, or as null.
