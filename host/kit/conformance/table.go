package conformance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/internal/redact"
)

// firstEpoch is soon followed by one with another digit, which shows epochs that are sorted as text.
const firstEpoch = 8

// table is one sink and its place, with the part of a host that the kit plays.
type table struct {
	*trial
	sink    abi.Sink
	place   Place
	grants  *grant.Grants
	secrets redact.Secrets
	account *quota.Account
	meddler meddler
	// patience is how long a failure is healed for.
	patience time.Duration

	// epoch and generation are the last that were used.
	epoch, generation uint64
	// writer is the one that deliver uses, and the first of writers.
	writer      *writer
	writers     []*writer
	coordinator *sandbox.Instance
	// garbage has the ids of stages that are to be aborted.
	garbage []string

	// setAside lets the connector reject rows, which are then in rejected.
	setAside bool
	rejected []rejection
	// replayed says that the target was read as a log of changes.
	replayed bool
}

type rejection struct {
	values         []any
	column, reason string
}

// notesTable returns a table of an id, which is the key if there is one, and a note.
func (t *trial) notesTable(sinkType abi.SinkType) *table {
	if sinkType == abi.AppendOnly {
		return t.newTable(sinkType, change.Columns("id int64, note varchar"))
	}
	return t.newTable(sinkType, change.Columns("id int64 key, note varchar"))
}

// newTable returns a table that the connector has validated.
func (t *trial) newTable(sinkType abi.SinkType, schema batch.Schema) *table {
	tb, err := t.tryTable(sinkType, schema, false)
	if abi.KindOf(err) == abi.InvalidConfig && t.check.mode == abi.Local && t.Manifest.Guarantee == abi.ExactlyOnce && !t.exact() {
		if tb.sink.Mode = abi.Coordinated; tb.validate() == nil {
			t.skip("the connector takes no local epochs: %v", err)
		}
	}
	t.must(err)
	return tb
}

// errNotPrepared is in the chain of an error of Place.Prepare.
var errNotPrepared = errors.New("preparing the target failed")

// tryTable returns the table also when it cannot be prepared, or the connector refuses it.
func (t *trial) tryTable(sinkType abi.SinkType, schema batch.Schema, awkward bool) (*table, error) {
	tb := &table{trial: t, grants: t.config.Grants, patience: healFor, epoch: firstEpoch - 1, generation: 1}
	tb.sink = abi.Sink{Name: "kit_" + randomid.New()[:12], Database: "kit", Type: sinkType, Schema: schema, Mode: t.check.mode}
	tb.account = quota.NewHost(quota.Ceiling()).Tenant("kit", quota.Ceiling(), nil, nil)
	var err error
	tb.place, err = t.target.Create(tb.sink, awkward)
	if err == nil {
		err = tb.resolve(tb.place.Properties)
	}
	if err != nil {
		t.fail("%v", err)
	}
	tb.sink.Timeline, tb.writer, t.tables = randomid.New(), tb.newWriter(), append(t.tables, tb)
	if tb.place.Prepare != nil {
		if err := tb.place.Prepare(t.ctx, tb.unbound()); err != nil {
			return tb, fmt.Errorf("%w: %w", errNotPrepared, err)
		}
	}
	return tb, tb.validate()
}

// resolve gives the sink its properties as the host would.
func (tb *table) resolve(given map[string]string) error {
	folders := tb.config.Grants.Folders()
	defer folders.Close()
	resolved, err := manifest.Resolve(tb.Manifest.Properties, given, folders)
	if err != nil {
		return err
	}
	var secrets []string
	for name, value := range resolved {
		if manifest.IsSecret(tb.Manifest.Properties, name) {
			secrets = append(secrets, value)
		}
	}
	tb.sink.Properties, tb.secrets = resolved, redact.New(secrets...)
	return nil
}

// unbound is the sink as the exports get it that belong to no timeline.
func (tb *table) unbound() abi.Sink {
	sink := tb.sink
	sink.Timeline = ""
	return sink
}

// start returns a new instance. The meddler may be nil.
func (tb *table) start(meddler sandbox.Meddler) (*sandbox.Instance, error) {
	return tb.module().Start(tb.ctx, sandbox.Config{
		Grants: tb.grants, Limits: tb.config.Limits, Account: tb.account, Counters: &sandbox.Counters{},
		Secrets: tb.secrets, Log: slog.New(slog.DiscardHandler), GuestLog: tb.log, Meddler: meddler,
	})
}

// once makes a call on an instance of its own.
func (tb *table) once(export string, call func(*sandbox.Instance) error) error {
	instance, err := tb.start(nil)
	if err != nil {
		return err
	}
	defer instance.Close()
	return in(export, call(instance))
}

func (tb *table) validate() error {
	return tb.once(abi.ExportValidate, func(i *sandbox.Instance) error { return i.Validate(tb.ctx, tb.unbound()) })
}

// open returns an instance in a role.
func (tb *table) open(role abi.Role, generation uint64, meddler *meddler) (instance *sandbox.Instance, opened abi.Opened, err error) {
	if instance, err = tb.start(meddler); err != nil {
		return nil, opened, err
	}
	sink := tb.sink
	sink.Role, sink.Generation = role, generation
	err = meddler.during(abi.ExportOpen, func() (err error) {
		opened, err = instance.Open(tb.ctx, sink)
		return err
	})
	if err != nil {
		release(&instance, err)
	}
	return instance, opened, err
}

// release closes an instance, if there is one, after the failure or nil that ended its use.
func release(instance **sandbox.Instance, cause error) {
	if *instance == nil {
		return
	}
	if errors.Is(cause, sandbox.ErrKilled) {
		(*instance).Kill()
	} else {
		(*instance).Close()
	}
	*instance = nil
}

// close ends every instance. The table can still be used.
func (tb *table) close() {
	for _, w := range tb.writers {
		release(&w.instance, nil)
	}
	release(&tb.coordinator, nil)
}

// rejecting is the context of a call that may reject rows. The result says, after the call, why it must have failed.
func (tb *table) rejecting() (context.Context, func(error) error) {
	var refused error
	ctx := badrow.WithHandler(tb.ctx, func(row badrow.Row) error {
		if !tb.setAside {
			refused = row.Err()
			return refused
		}
		tb.rejected = append(tb.rejected, rejection{row.Values(), row.Column, row.Reason})
		return nil
	})
	return ctx, func(err error) error {
		if refused != nil && err == nil {
			return abi.Errorf(abi.Fatal, "the connector went on although reject_row failed: %v", refused)
		}
		return err
	}
}

// in names the export in an error that does not yet.
func in(export string, err error) error {
	if err == nil || strings.Contains(err.Error(), export) {
		return err
	}
	return fmt.Errorf("%s: %w", export, err)
}
