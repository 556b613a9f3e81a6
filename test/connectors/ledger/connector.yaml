name: ledger
version: 1.0.0
abi: 1
description: A small exactly-once file connector for tests, which records its calls and fails on demand.
sink_types: [append-only, upsert]
guarantee: exactly-once
staging: {writes: 1, reads: [1], local: true}
properties:
  - name: path
    type: folder
    required: true
  - name: control
    type: folder
    required: true
    description: Holds the file of calls, and the faults that are waiting to fire.
  - name: defect
    values: [none, applies-repeats, commits-all, never-aborts, wipes-staging, last-epoch-only]
    default: none
  - name: bucket_by
    description: The name of a column.
  - name: write_through
    type: bool
    description: In local mode, publish each batch at once and report it durable.
  - name: reject
    values: [write, commit]
    description: Where to reject the rows whose second column is "bad".
  - name: discard
    type: bool
    description: Take rows without storing them.
  - name: disposable
    type: bool
  - name: token
    secret: true
  - name: changelog
    type: bool
  - name: label
    description: Noted with each call. A version gives it a default, to be told from the others.
  - name: fails
    description: CALL:FAULT, which then fires in every such call; or coordinator, which then never opens.
