name: myconnector
version: 0.1.0
abi: 1
description: Writes JSON lines into a folder, exactly once.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
staging: {writes: 1, reads: [1], local: true}
properties:
  - name: path
    type: folder
    required: true
    description: The folder. It is created if it is missing.
