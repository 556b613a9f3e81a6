name: http
version: 1.0.0
abi: 1
description: Posts a payload for each row, or batches of whole rows, to a URL.
sink_types: [append-only, upsert, retract]
guarantee: at-least-once
features: [add_column, drop_column]
buffer: {batch_size: 1MiB}
properties:
  - name: url
    place: true
    type: address
    secret: true
    description: The http or https URL to post to. Required unless a column has it.
  - name: body
    values: [payload, json_lines, json_array]
    description: What a request holds. The default is payload if the sink has that shape, and otherwise json_lines.
  - name: content_type
    description: The requests' Content-Type, if not that of the body.
  - name: batch_size
    type: int
    min: 1
    description: The most rows in a request; 1000, or 1 for payloads. Several jsonb payloads go as a JSON array.
  - name: batch_bytes
    type: size
    default: 1MiB
    min: 1
    max: 67108864
    description: The most bytes in a request before it is compressed, unless it holds a single change.
  - name: op_field
    description: The name of a first field that holds each row's op. The default is op, and for an append-only sink no such field.
  - name: changelog
    type: bool
    default: false
    description: Send the old half of every update, for an endpoint that records changes instead of applying them by key.
  - name: compression
    values: [none, gzip]
    default: none
    description: The requests' Content-Encoding.
  - name: concurrent_requests
    type: int
    default: 1
    min: 1
    max: 16
    description: How many requests a writer has in flight. Above 1, only rows with the same key stay in order.
  - name: timeout
    type: duration
    default: 30s
    min: 1
    max: 300000
    description: How long one request may take.
  - name: retry.max
    type: int
    default: 5
    min: 0
    max: 100
    description: How often a request is sent again, with its idempotency key, before the host takes over the healing.
  - name: retry.interval
    type: duration
    default: 200ms
    min: 1
    max: 60000
    description: The first wait before that. It doubles, up to 10 s.
  - name: retry.max_wait
    type: duration
    default: 5m
    description: The longest Retry-After to wait for. A longer one fails the stream. Keep it below commit.timeout.
  - name: idempotency.header
    default: Idempotency-Key
    description: The header that holds a request's key; none if empty.
  - name: header.*
    secret: true
    description: A request header, such as header.Authorization.
  - name: username
    description: The user of basic authentication.
  - name: password
    secret: true
    description: That user's password.
  - name: oauth2.token_url
    type: address
    description: The token endpoint for OAuth 2 client credentials.
  - name: oauth2.client_id
    description: The client's id.
  - name: oauth2.client_secret
    secret: true
    description: The client's secret.
  - name: oauth2.scope
    description: The scopes to ask for, with spaces between.
  - name: oauth2.param.*
    secret: true
    description: Another parameter of the token request, such as oauth2.param.audience.
  - name: hmac.secret
    secret: true
    description: The key that requests are signed with. After whsec_ it is base64.
  - name: hmac.scheme
    values: [standard-webhooks, body]
    default: standard-webhooks
    description: What is signed, and how the signature is sent.
  - name: hmac.header
    default: X-Signature-256
    description: The header of the scheme body.
  - name: ssl.root.cert
    type: pem
    description: The CAs of the endpoint and the token endpoint. Without it, the machine's CAs are trusted.
  - name: ssl.cert
    type: pem
    description: A client certificate.
  - name: ssl.key
    type: pem
    secret: true
    description: The client certificate's key, not encrypted.
  - name: timestamptz.handling.mode
    values: [utc_string, utc_without_suffix, milli, micro]
    default: utc_string
    description: How a timestamptz is written.
  - name: jsonb.handling.mode
    values: [dynamic, string]
    default: dynamic
    description: Write jsonb as the value itself, or as a string that holds the JSON text.
  - name: float.handling.mode
    values: [string, "null"]
    default: string
    description: Write NaN and infinite floats as the strings NaN, Infinity and -Infinity, or as null.
