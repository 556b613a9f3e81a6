//go:build cgo

package wasmtime

/*
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

// From wasmtime's C API, which the Go binding links and does not wrap.
extern void *wasmtime_error_new(const char *message);
extern void wasmtime_store_epoch_deadline_callback(void *store,
	void *(*callback)(void *context, void *data, uint64_t *delta, uint8_t *kind),
	void *data, void (*finalizer)(void *));

static void *on_epoch(void *context, void *stop, uint64_t *delta, uint8_t *kind) {
	if (atomic_load((atomic_int *)stop)) {
		return wasmtime_error_new("interrupted");
	}
	*delta = 1;
	return NULL;
}

static void *watch_store(void *store) {
	void *stop = calloc(1, sizeof(atomic_int));
	wasmtime_store_epoch_deadline_callback(store, on_epoch, stop, free);
	return stop;
}

static void request_stop(void *stop) { atomic_store((atomic_int *)stop, 1); }
*/
import "C"

import (
	"context"
	"reflect"
	"time"
	"unsafe"

	"github.com/bytecodealliance/wasmtime-go/v44"
)

// interrupter stops one store's running call from another thread.
//
// The binding alone can only give a call a deadline in advance, in ticks of a clock that someone
// must keep advancing. With a callback there is no clock: the epoch advances only when a call is
// to be stopped, and every other store that notices carries on.
type interrupter struct {
	engine *wasmtime.Engine
	stop   unsafe.Pointer // freed with the store
}

func newInterrupter(store *wasmtime.Store) interrupter {
	store.SetEpochDeadline(1)
	raw := reflect.ValueOf(store).Elem().FieldByName("_ptr").UnsafePointer()
	return interrupter{engine: store.Engine, stop: C.watch_store(raw)}
}

// watch stops the store's call when ctx ends. Call the result once the call has returned.
func (i interrupter) watch(ctx context.Context) (returned func()) {
	done, finished := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(finished)
		C.request_stop(i.stop)
		// One advance can be missed, by a callback that had already read the flag.
		for {
			i.engine.IncrementEpoch()
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if !cancel() {
			close(done)
			<-finished
		}
	}
}
