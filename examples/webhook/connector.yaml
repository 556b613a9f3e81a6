name: webhook
version: 1.0.0
abi: 1
description: Posts each batch to a URL as JSON lines.
sink_types: [append-only, upsert, retract]
guarantee: at-least-once
buffer: {batch_size: 1MiB}
properties:
  - name: url
    type: address
    required: true
    description: The http or https URL to post to.
  - name: header.*
    secret: true
    description: A request header, such as header.Authorization.
  - name: timeout
    type: duration
    default: 30s
    description: How long one request may take.
