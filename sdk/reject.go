package sdk

import (
	"context"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Reject reports a row that the target cannot hold, from Write, Barrier or Commit. The column may be empty.
//
// It returns nil if the host has set the row aside: go on without it. Otherwise it returns an
// abi.BadData error that names the row, its key and the column: return that.
func Reject(ctx context.Context, row batch.Row, column string, reason error) error {
	return reject(ctx, row, column, reason.Error())
}
