//go:build !wasip1

package sdk

import (
	"context"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

func reject(ctx context.Context, row batch.Row, column, reason string) error {
	return badrow.Report(ctx, badrow.Row{Row: row, Column: column, Reason: reason})
}
