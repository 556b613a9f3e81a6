name: probe
version: 1.0.0
abi: 1
description: Uses every part of the Rust SDK, and reports what it saw.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
staging: {writes: 1, reads: [1]}
features: [add_column, drop_column, truncate, unchanged]
