// Package compat pins the connector ABI. Each .wat file here is a connector that was written in WebAssembly text,
// without an SDK, and that never changes: if its test fails, the host has broken modules that exist. When the ABI
// gains an import or an export, add a file that uses it, with a test of its own, and list it in pinned.
package compat
