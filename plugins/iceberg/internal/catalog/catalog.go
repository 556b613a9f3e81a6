// Package catalog finds a table's current metadata and replaces it at once: in files, as Hadoop's catalog
// does, or through Iceberg's REST protocol.
package catalog

import (
	"context"
	"errors"
	"strings"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

var (
	// ErrMissing is the error of Load for a table that does not exist.
	ErrMissing = errors.New("the table does not exist")
	// ErrConflict is the error of Commit when the table has changed.
	ErrConflict = errors.New("another commit came first")
)

// Catalog serves one table.
type Catalog interface {
	// Load returns the table as it is now. Without history, it may lack the snapshots that no branch or tag points to.
	Load(ctx context.Context, history bool) (*table.Metadata, error)
	// Create makes the table, unless someone else has.
	Create(ctx context.Context, definition *table.Definition) error
	// Commit changes base, which the last Load returned. It fails if the main branch has moved since, or what
	// else the change builds on. After any failure, even ErrConflict, only a Load can tell whether the change was
	// made, and it may yet be for as long as that condition holds.
	Commit(ctx context.Context, base *table.Metadata, change *table.Change) error
	// Announce does for what the last Load returned what an interrupted Commit may have left undone.
	Announce(ctx context.Context) error
	Close()
}

// Name is that of a table.
type Name struct {
	Namespace []string
	Table     string
}

// String joins the parts with dots.
func (n Name) String() string {
	return strings.Join(append(n.Namespace[:len(n.Namespace):len(n.Namespace)], n.Table), ".")
}
