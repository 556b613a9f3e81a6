# The files lie in sinkhost/ because their paths are global in a Go program: one that imports the
# client and has a common.proto of its own would panic at start.
version: v2
modules:
  - path: .
