name: probe
version: 1.0.0
abi: 1
description: Tries out the sandbox from the inside, for tests.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
staging: {writes: 1, reads: [1]}
properties:
  - name: "*"
    description: The fields of the config struct in main.go.
