name: nats
version: 1.0.0
abi: 1
description: Publishes rows to NATS JetStream as JSON messages.
sink_types: [append-only, upsert, retract]
guarantee: at-least-once
properties:
  - name: url
    type: address
    port: 4222
    required: true
    description: "nats://HOST:PORT, of which only the host is needed, or tls://HOST:PORT to insist on TLS. Several, with commas between, are tried in order."
  - name: subject
    required: true
    description: The subject of every message, which a stream must take.
  - name: create_stream
    description: The name of a stream to create, on file storage, if none takes the subject.
  - name: op_field
    default: op
    description: For a sink with a key, the first field of a message, which has Insert, Delete, UpdateDelete or UpdateInsert.
  - name: username
    description: The user.
  - name: password
    secret: true
    description: The user's password.
  - name: token
    secret: true
    description: A token, in place of a user.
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
  - name: timeout
    type: duration
    default: 30s
    min: 100
    max: 300000
    description: The longest to wait for a connection, or for the server's next answer.
