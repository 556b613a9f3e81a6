//go:build cgo

package wasmtime

/*
#include <stdint.h>

// From wasmtime's C API, which the Go binding links and does not wrap. A callback's data is a
// pointer there, and a number of the same size here.
typedef void *(*epoch_callback)(void *context, uintptr_t data, uint64_t *delta, uint8_t *kind);
extern void wasmtime_store_epoch_deadline_callback(void *store, epoch_callback callback, uintptr_t data, void *finalizer);
extern void *wasmtime_error_new(const char *message);

extern void *sinkhostOnEpoch(void *context, uintptr_t data, uint64_t *delta, uint8_t *kind);

static inline void *interruption(void) { return wasmtime_error_new("ended by the host"); }
*/
import "C"

import (
	"fmt"
	"reflect"
	"runtime/cgo"
	"unsafe"
)

// watchEpochs has the guest's code call tick whenever it sees a new epoch. The binding alone can
// only give a call a deadline in advance, and cannot pause it.
func (i *instance) watchEpochs() {
	i.handle, i.ticked = cgo.NewHandle(i), i.clock.epoch.Load()
	i.store.SetEpochDeadline(1)
	raw := reflect.ValueOf(i.store).Elem().FieldByName("_ptr").UnsafePointer()
	C.wasmtime_store_epoch_deadline_callback(raw, C.epoch_callback(C.sinkhostOnEpoch), C.uintptr_t(i.handle), nil)
}

//export sinkhostOnEpoch
func sinkhostOnEpoch(_ unsafe.Pointer, handle C.uintptr_t, delta *C.uint64_t, kind *C.uint8_t) unsafe.Pointer {
	i := cgo.Handle(handle).Value().(*instance)
	if i.ended = i.onEpoch(); i.ended != nil {
		return C.interruption()
	}
	*delta, *kind = 1, 0 // go on until the next epoch
	return nil
}

func (i *instance) onEpoch() (err error) {
	i.clock.leave() // the host may sleep for long
	defer func() {
		i.clock.enter()
		if p := recover(); p != nil { // a panic must not unwind through wasmtime's frames
			err = fmt.Errorf("metering the connector failed: %v", p)
		}
	}()
	return i.tick()
}
