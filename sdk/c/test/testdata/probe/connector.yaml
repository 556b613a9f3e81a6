name: probe
version: 1.0.0
abi: 1
description: Reports what the C SDK shows it, and uses every import.
sink_types: [append-only, upsert, retract]
guarantee: exactly-once
staging: {writes: 1, reads: [1]}
