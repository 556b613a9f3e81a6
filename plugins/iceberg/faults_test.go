package main

import (
	"context"
	"strings"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

// faults counts and disturbs the calls that a sink's instances make to the real store.
type faults struct {
	mu sync.Mutex
	// on, if set, stands in for each call, which it may make.
	on func(verb, location string, call func() error) error
	// bytes has what was read and written whole, by the kind of file, and calls the number of all calls.
	bytes map[string]int
	calls int
}

var errLost = abi.Errorf(abi.OutcomeUnknown, "the answer was lost")

// once has the next call with that verb, whose location has that part, go to instead. It returns whether that has happened.
func (f *faults) once(verb, part string, instead func(call func() error) error) (fired *bool) {
	fired = new(false)
	f.on = func(v, location string, call func() error) error {
		if *fired || v != verb || !strings.Contains(location, part) {
			return call()
		}
		*fired = true
		return instead(call)
	}
	return fired
}

func (f *faults) do(verb, location string, call func() error) error {
	f.mu.Lock()
	f.calls++
	f.mu.Unlock()
	if f.on == nil {
		return call()
	}
	return f.on(verb, location, call)
}

func (f *faults) moved(location string, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bytes == nil {
		f.bytes = map[string]int{}
	}
	f.bytes[location[strings.LastIndexByte(location, '.')+1:]] += len(data)
}

func (f *faults) around(inner store.Store) store.Store { return disturbed{inner, f} }

type disturbed struct {
	store.Store
	*faults
}

func (d disturbed) Put(ctx context.Context, location string, data []byte) error {
	d.moved(location, data)
	return d.do("Put", location, func() error { return d.Store.Put(ctx, location, data) })
}

func (d disturbed) PutNew(ctx context.Context, location string, data []byte) error {
	d.moved(location, data)
	data = []byte(string(data)) // the call may be made late
	return d.do("PutNew", location, func() error { return d.Store.PutNew(ctx, location, data) })
}

func (d disturbed) Get(ctx context.Context, location string) (data []byte, err error) {
	err = d.do("Get", location, func() (err error) { data, err = d.Store.Get(ctx, location); return err })
	d.moved(location, data)
	return data, err
}

func (d disturbed) Size(ctx context.Context, location string) (size int64, err error) {
	err = d.do("Size", location, func() (err error) { size, err = d.Store.Size(ctx, location); return err })
	return size, err
}

func (d disturbed) List(ctx context.Context, folder, prefix string) (entries []store.Entry, err error) {
	err = d.do("List", folder+"/"+prefix, func() (err error) { entries, err = d.Store.List(ctx, folder, prefix); return err })
	return entries, err
}

func (d disturbed) Remove(ctx context.Context, locations ...string) error {
	return d.do("Remove", strings.Join(locations, " "), func() error { return d.Store.Remove(ctx, locations...) })
}

func (d disturbed) Purge(ctx context.Context, folder, prefix string) error {
	return d.do("Purge", folder+"/"+prefix, func() error { return d.Store.Purge(ctx, folder, prefix) })
}
