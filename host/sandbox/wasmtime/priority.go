//go:build cgo

package wasmtime

/*
#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

extern void *wasm_engine_new(void);
extern void wasm_engine_delete(void *engine);
extern void *wasmtime_module_new(void *engine, const char *wasm, size_t size, void **module);
extern void wasmtime_module_delete(void *module);
extern void wasmtime_error_delete(void *error);

static void *compile_nicely(void *unused) {
	static const char two_functions[] = "\0asm\1\0\0\0" "\1\4\1\x60\0\0" "\3\3\2\0\0" "\12\7\2\2\0\13\2\0\13";
	if (nice(5) == -1) {
		return NULL;
	}
	void *engine = wasm_engine_new(), *module = NULL;
	void *error = wasmtime_module_new(engine, two_functions, sizeof two_functions - 1, &module);
	if (error) {
		wasmtime_error_delete(error);
	} else {
		wasmtime_module_delete(module);
	}
	wasm_engine_delete(engine);
	return NULL;
}

static void start_compiler_threads(void) {
#ifdef __linux__ // elsewhere, nice applies to the whole process
	pthread_t thread;
	if (pthread_create(&thread, NULL, compile_nicely, NULL) == 0) {
		pthread_join(thread, NULL);
	}
#endif
}
*/
import "C"

import "sync"

// startCompilerThreads makes compiling yield to running connectors, and still use idle cores.
// wasmtime has one pool of threads in a process, which the first compilation starts, and which
// inherits that thread's priority. A priority cannot be raised again, so the thread is not Go's.
var startCompilerThreads = sync.OnceFunc(func() { C.start_compiler_threads() })
