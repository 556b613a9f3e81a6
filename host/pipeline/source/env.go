package source

import (
	"context"
	"io"
	"log/slog"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
)

// Env is all that a source is given. It reaches the network and files only through Env's methods,
// which apply the tenant's grants and quotas.
type Env struct {
	// Pipeline is the pipeline's name. ID is 32 random hex digits that stay with it.
	Pipeline, ID string
	// Properties are checked against Kind.Properties, as those of a connector are against its manifest.
	Properties map[string]string
	// Check says that nothing may be created or changed at the source, and that Read will not be called.
	Check bool
	Sink  Sink
	// Earlier has the columns of the rows that were last committed, if any, of a table without a name.
	Earlier *batch.Schema
	// Store keeps positions that need no commit.
	Store Store
	// Stdin is nil unless the pipeline runs in the foreground.
	Stdin io.Reader
	// TempDir takes temporary files. Remove each one's name as soon as it is open.
	TempDir string
	// Grants is nil where whoever wrote the pipeline is the operator, and all may be reached.
	Grants *grant.Grants
	// Account is to be charged for memory beyond a few megabytes a task, and for temporary files.
	Account *quota.Account
	Log     *slog.Logger
	// OnEmpty, if set, hears of Empty.
	OnEmpty func()
}

// Empty tells that Kind.Open has reached the source, and only waits for its first record.
func (e *Env) Empty() {
	if e.OnEmpty != nil {
		e.OnEmpty()
	}
}

// Sink is what a source may know of where its rows go.
type Sink struct {
	// Key holds the names in the sink's primary_key, as they were written.
	Key []string
	// Keyed says that the order of rows matters, because later ones replace earlier ones.
	Keyed bool
	// Snapshot is false if the rows that exist at the first start are not wanted.
	Snapshot bool
	// IgnoresDeletes says that no delete or TRUNCATE reaches the target.
	IgnoresDeletes bool
	// Unchanged says that an update that keeps its key may hold values that are batch.Column.IsUnchanged.
	Unchanged bool
	// Describe returns the target of a table without a name, or nil if that does not exist yet or has
	// no columns of its own.
	Describe func(ctx context.Context) (*batch.Schema, error)
}

// Store is the journal, for positions that no rows depend on.
type Store interface {
	// Initialize adds positions, all or none. It is refused if one of their names is there already.
	Initialize(ctx context.Context, positions Positions) error
}

// Bad returns the error for a property's value.
func Bad(property, format string, args ...any) error {
	return abi.Errorf(abi.InvalidConfig, "source property %q: "+format, append([]any{property}, args...)...)
}
