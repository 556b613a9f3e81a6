// Package badrow carries a row that a connector rejected to whoever drives the connector.
package badrow

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/rowsize"
)

// Row is a rejected row. Its values are valid only during the call that receives it.
type Row struct {
	batch.Row
	Column string
	Reason string
	// Number counts from 1 among the rows that the writer received since its last checkpoint. It is
	// 0 when that is not known.
	Number int64
}

// Handler decides on a rejected row. It returns nil if it has set the row aside.
type Handler func(Row) error

type handlerKey struct{}

// WithHandler returns a context in which Report calls handler.
func WithHandler(ctx context.Context, handler Handler) context.Context {
	return context.WithValue(ctx, handlerKey{}, handler)
}

// Report hands the row to the context's handler, or else fails with Row.Err.
func Report(ctx context.Context, row Row) error {
	if handler, ok := ctx.Value(handlerKey{}).(Handler); ok {
		return handler(row)
	}
	return row.Err()
}

// Err names the row, its key and the column. A row without a key is shown by its first columns.
func (r Row) Err() error {
	where := "the row"
	if r.Number > 0 {
		where = fmt.Sprintf("row %d", r.Number)
	}
	schema := r.Batch.Schema()
	if len(schema.Key) > 0 {
		where += " with key " + r.show(schema.Key)
	} else {
		where += " that starts " + r.show([]int{0, 1, 2}[:min(3, len(schema.Columns))])
	}
	if r.Column != "" {
		where += fmt.Sprintf(", column %q", r.Column)
	}
	return abi.Errorf(abi.BadData, "%s: %s", where, r.Reason)
}

func (r Row) show(columns []int) string {
	const longest = 80
	parts := make([]string, len(columns))
	for i, col := range columns {
		column := r.Batch.Column(col)
		value := "…"
		if rowsize.Weight(column, r.Index, r.Index+1) <= 1<<20 {
			value = string(encode.AppendJSON(nil, column, r.Index))
		}
		if len(value) > longest {
			value = strings.ToValidUTF8(value[:longest], "") + "…"
		}
		parts[i] = column.Field().Name + "=" + value
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
