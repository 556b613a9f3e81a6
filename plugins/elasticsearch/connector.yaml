name: elasticsearch
version: 1.0.0
abi: 1
description: Writes and deletes documents in Elasticsearch or OpenSearch.
aliases:
  - {name: opensearch}
sink_types: [append-only, upsert, retract]
guarantee: at-least-once
features: [add_column, drop_column, truncate]
buffer: {batch_size: 8MiB}
properties:
  - name: url
    place: true
    type: address
    required: true
    description: The http:// or https:// URL of a node or a load balancer. It may have a path.
  - name: index
    place: true
    description: The index, alias or data stream. Give either this or index_column.
  - name: index_column
    place: true
    description: A varchar column that names each row's index, and is left out of the document.
  - name: index_pattern
    description: A prefix and *, which matches every index that index_column names and no index of anyone else.
  - name: routing_column
    description: A varchar column that holds each row's routing value.
  - name: find_moved
    type: bool
    default: true
    description: Search for a key's old document if index_column or routing_column is outside the key. Turn it off if they never change for a key.
  - name: delimiter
    description: What joins the columns of a compound key into the id. Required for such a key.
  - name: keep_other_fields
    type: bool
    default: false
    description: Keep a stored document's fields that the stream has no column for.
  - name: username
    description: The user, for basic authentication.
  - name: password
    secret: true
    description: The user's password.
  - name: api_key
    secret: true
    description: An Elasticsearch API key in its encoded form, in place of username and password.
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
  - name: timestamptz.handling.mode
    values: [utc_without_suffix, utc_string, milli, micro]
    description: How a timestamptz is spelled in a document; utc_without_suffix if not given.
  - name: batch_num_messages
    type: int
    default: 512
    min: 1
    max: 1000000
    description: The most actions in one bulk request.
  - name: batch_size_kb
    type: int
    default: 5120
    min: 1
    max: 1048576
    description: The most KiB of documents in one bulk request. A larger document goes alone.
  - name: concurrent_requests
    type: int
    default: 4
    min: 1
    description: How many bulk requests a writer has under way. More than 16 count as 16.
  - name: retry_on_conflict
    type: int
    default: 3
    min: 0
    max: 1000
    description: With keep_other_fields, how often the server repeats an update that met another write.
  - name: retry.max
    type: int
    default: 8
    min: 0
    max: 1000000
    description: How often in a row a request is sent again without storing anything, before the host takes over.
  - name: retry.interval
    type: duration
    default: 100ms
    min: 1
    description: The wait before the first retry. It doubles, up to 10 s.
  - name: request_timeout
    type: duration
    default: 2m
    min: 1
    description: How long to wait for the reply to a request.
