// Package engine is the stream engine of the chaos and soak tests: a client that recovers as a real one
// does, and audits its target around every commit.
package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
)

// Schema is that of the rows.
var Schema = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("run", batch.Int32), batch.Col("note", batch.Varchar)}}

// checkpoint covers the rows below end that no earlier one does.
type checkpoint struct {
	epoch    uint64
	end      int64
	run      int32
	metadata []client.Metadata
}

// state is what a stream engine keeps in its own checkpoint.
type state struct {
	epoch   uint64
	nextRow int64
	pending []checkpoint
}

// Engine is a client that does what exactly-once delivery asks of one: it commits only what its own
// checkpoint holds, and after a failure goes back to that checkpoint and commits it again.
type Engine struct {
	Sink   client.Sink
	Random *rand.Rand
	Audit  Audit

	Writers int
	// Ahead is how many checkpoints the writers are ahead of the commits.
	Ahead int
	// AbortEvery, if set, is how often a checkpoint is aborted and its metadata carried to the next.
	AbortEvery int
	// Parallel overlaps the writers with each other and with the commit, and cuts epochs at random.
	Parallel bool
	// OnStep, if set, is called before each request.
	OnStep func()
	// Dial holds options for each connection, such as a token.
	Dial []grpc.DialOption
	// Append, if set, adds the changes that leave a row in the target, in place of its one insert.
	Append func(rows *batch.Builder, r Row) error

	durable   state
	runs      int32
	highEpoch uint64
	// abandoned are requests that a run stopped waiting for.
	abandoned sync.WaitGroup
}

// Route says which hosts a run talks to. Writers take turns over theirs.
type Route struct {
	Coordinator string
	Writers     []string
}

// To is the route through one host.
func To(address string) Route { return Route{address, []string{address}} }

// Start goes back to the last durable checkpoint. The streams last as long as ctx.
func (e *Engine) Start(ctx, patience context.Context, r Route) (*Session, error) {
	e.runs++
	s := &Session{Engine: e, state: e.durable, patience: patience, open: make([]*client.Writer, e.Writers)}
	s.pending = slices.Clone(s.pending)
	if e.Parallel && e.Random.IntN(2) == 0 { // engines replay under the same epochs, or under new ones
		s.epoch = e.highEpoch
	}
	hosts := map[string]*client.Client{}
	for _, address := range append([]string{r.Coordinator}, r.Writers...) {
		c, err := client.Dial(address, e.Dial...)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = c.Close() })
		hosts[address] = c
	}
	err := s.request(func() (err error) {
		if !e.Audit.Local {
			s.coordinator, err = hosts[r.Coordinator].OpenCoordinator(ctx, e.Sink)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, s.eachWriter(func(i int) error {
		return s.request(func() (err error) {
			s.open[i], err = hosts[r.Writers[i%len(r.Writers)]].OpenWriter(ctx, e.Sink)
			return err
		})
	})
}

func (e *Engine) append(rows *batch.Builder, r Row) error {
	if e.Append != nil {
		return e.Append(rows, r)
	}
	return rows.Append(batch.Insert, r.ID, r.Run, "some text to give the row a size")
}

// Settle waits for the requests that a run stopped waiting for.
func (e *Engine) Settle() { e.abandoned.Wait() }

// Run advances and then drops its streams as a failed job does, with commits outstanding.
func (e *Engine) Run(ctx context.Context, r Route, checkpoints int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := e.Start(ctx, ctx, r)
	if err != nil {
		return err
	}
	return s.Advance(checkpoints)
}

// Finish commits everything, under an epoch above all that were ever used, and makes the last audit.
func (e *Engine) Finish(ctx context.Context, r Route) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := e.Start(ctx, ctx, r)
	if err == nil {
		err = s.Finish()
	}
	return err
}
