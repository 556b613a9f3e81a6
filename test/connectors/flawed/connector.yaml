name: flawed
version: 1.0.0
abi: 1
description: Writes JSON lines into a folder, with one deliberate defect for the conformance kit to find.
sink_types: [append-only, upsert]
guarantee: exactly-once
features: [truncate, unchanged, add_column]
staging: {writes: 1, reads: [1], local: true}
properties:
  - name: path
    type: folder
    required: true
    description: The folder.
  - name: flaw
    description: The defect. Without one, the connector is sound.
  - name: server
    type: address
    description: A server to publish through, which takes a JSON line of a name and a text, and answers with a line.
  - name: label
    description: Up to 20 bytes that are not used.
