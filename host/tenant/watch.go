package tenant

import (
	"context"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/internal/filestamp"
)

const pollEvery = 200 * time.Millisecond

// Watch follows the configuration file, and the files that it names, until ctx ends. A change is read
// once the files have stood still from one look to the next. It calls applied after each that is put in force.
func (d *Directory) Watch(ctx context.Context, applied func()) {
	if d.options.File == "" {
		return
	}
	tried := d.current()
	var seen []filestamp.Stamp
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollEvery):
		}
		before := seen
		seen = nil
		for _, path := range tried.files {
			seen = append(seen, filestamp.Of(path))
		}
		if slices.Equal(seen, before) && !slices.Equal(seen, tried.stamps) {
			tried = d.reload(applied)
		}
	}
}

func (d *Directory) reload(applied func()) *config {
	c, err := loadConfig(d.options.File, false)
	if err == nil {
		err = d.apply(c)
	}
	if err != nil {
		d.mu.Lock()
		d.refusal = err
		d.mu.Unlock()
		d.options.Log.Error("the configuration is refused, and the last good one stays", "file", d.options.File, "error", err)
		d.options.Audit.Record(audit.Event{Kind: audit.ConfigRefused, Actor: d.options.File, Detail: err.Error()})
	} else {
		applied()
		d.options.Log.Info("configuration loaded", "file", d.options.File, "tenants", len(c.tenants))
		d.options.Audit.Record(audit.Event{Kind: audit.ConfigLoaded, Actor: d.options.File})
	}
	return c
}

// Refusal returns why the file as it is now is not in force, or nil.
func (d *Directory) Refusal() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.refusal
}
