name: discard
version: 1.0.0
abi: 1
description: Counts rows and drops them, for benchmarks.
sink_types: [append-only, upsert]
guarantee: exactly-once
staging: {writes: 1, reads: [1]}
buffer: {batch_size: 1MiB}
