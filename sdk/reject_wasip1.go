package sdk

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

func reject(_ context.Context, row batch.Row, column, reason string) error {
	message := abi.Rejection{Column: column, Reason: reason}
	if row.Batch != instance.rows {
		// The row goes alone, since laying out a whole built batch for each bad row would be quadratic.
		alone := batch.NewBuilder(row.Batch.Schema())
		alone.AppendRows(row.Batch, row.Index, row.Index+1)
		row, message.Schema = alone.Batch().Row(0), row.Batch.Schema()
	}
	rows, size := span(row.Batch.Bytes())
	_, err := callWith(message, func(ptr *byte, length uint32) int32 {
		return hostRejectRow(rows, size, uint32(row.Index), ptr, length)
	})
	return err
}
