// Package wasmtime runs connectors on wasmtime, the faster engine. It needs cgo.
package wasmtime
