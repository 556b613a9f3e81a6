// Package sourcetest drives a source as a pipeline does, without a sink or a journal.
package sourcetest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// Pipeline remembers what a source has marked, as if each mark were committed.
type Pipeline struct {
	Kind source.Kind
	// Env may be changed between two runs. It grants everything, and its target does not exist.
	Env *source.Env
	// DeadLetters makes Reject succeed.
	DeadLetters bool
	// Marked, if set, runs after each mark. Its error is that of the mark, which stands all the same.
	Marked func() error

	mu        sync.Mutex
	positions source.Positions
	events    []string
}

// New fails the test if the properties do not fit the kind.
func New(t testing.TB, kind source.Kind, properties map[string]string) *Pipeline {
	t.Helper()
	resolved, err := manifest.Resolve(kind.Properties, properties, manifest.AnyFile{})
	if err != nil {
		t.Fatal(err)
	}
	p := &Pipeline{Kind: kind, positions: source.Positions{}}
	p.Env = &source.Env{
		Pipeline: "test", ID: randomid.New(), Properties: resolved, Store: p, TempDir: t.TempDir(),
		Sink:    source.Sink{Snapshot: true, Describe: func(context.Context) (*batch.Schema, error) { return nil, nil }},
		Account: quota.NewHost(quota.Ceiling()).Tenant("test", quota.Ceiling(), nil, nil), Log: slog.New(slog.DiscardHandler),
	}
	return p
}

// Initialize implements source.Store.
func (p *Pipeline) Initialize(_ context.Context, positions source.Positions) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range positions {
		if p.positions[name] != "" {
			return fmt.Errorf("position %q is initialized twice", name)
		}
	}
	p.positions.Apply(positions)
	return nil
}

// Positions returns a copy of the positions.
func (p *Pipeline) Positions() source.Positions {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.positions)
}

// SetOffsets is an operator's reset-offsets.
func (p *Pipeline) SetOffsets(ctx context.Context, given map[string]string) error {
	changes, err := p.Kind.Offsets(ctx, p.Env, p.Positions(), given)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.positions.Apply(changes)
	return err
}

// Events returns what has been marked: `Insert {"id":1}`, `Reject REASON` or `Alter CHANGE`.
func (p *Pipeline) Events() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]string(nil), p.events...)
}

// Open opens the source at the positions.
func (p *Pipeline) Open(ctx context.Context) (source.Source, error) {
	return p.Kind.Open(ctx, p.Env, p.Positions())
}

// Run opens the source and reads it with one task, until no partition is left or something fails. Rows
// after the last mark are lost, as in a crash. It returns source.ErrReopen like any error.
func (p *Pipeline) Run(ctx context.Context) error {
	s, err := p.Open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	for {
		plan, err := s.Plan(ctx, p.Positions())
		if err != nil || len(plan.Partitions) == 0 {
			return err
		}
		out := &output{Pipeline: p, source: s}
		if err := s.Read(ctx, plan.Partitions, p.Positions(), out); err != nil {
			return err
		} else if len(out.open) > 0 {
			return fmt.Errorf("the task ended with %d rows after its last mark", len(out.open))
		}
	}
}

type output struct {
	*Pipeline
	source source.Source
	open   []string
}

func (o *output) Emit(_ int, rows *batch.Batch) error {
	encoder, err := encode.New(rows.Schema(), encode.Options{JSONB: "dynamic"})
	if err != nil {
		return err
	}
	for i := range rows.Len() {
		line := encoder.AppendRow([]byte(rows.Op(i).String()+" "), rows, i)
		o.open = append(o.open, string(line[:len(line)-1]))
	}
	return nil
}

func (o *output) Reject(_ int, _ []byte, reason error) error {
	if !o.DeadLetters {
		return abi.Errorf(abi.BadData, "%w", reason)
	}
	o.open = append(o.open, "Reject "+reason.Error())
	return nil
}

func (o *output) Alter(_ int, _ batch.Schema, change abi.Alteration) error {
	event := "Alter " + change.String()
	if change.DefaultRow != nil {
		row, err := change.Default()
		if err != nil {
			return err
		}
		event += fmt.Sprint(" DEFAULT ", row.Values())
	}
	o.open = append(o.open, event)
	return nil
}

func (o *output) Mark(changes source.Positions) error {
	o.mu.Lock()
	o.positions.Apply(changes)
	if tables := o.source.Tables(); len(o.open) > 0 && tables[0].Name == "" {
		o.Env.Earlier = &tables[0].Schema
	}
	o.events, o.open = append(o.events, o.open...), nil
	o.mu.Unlock()
	if confirmer, ok := o.source.(source.Confirmer); ok {
		confirmer.Confirm(changes)
	}
	if o.Marked != nil {
		return o.Marked()
	}
	return nil
}
