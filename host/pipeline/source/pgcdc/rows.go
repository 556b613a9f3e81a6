package pgcdc

import (
	"bytes"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// emitSize is the bytes of text after which rows are emitted.
const emitSize = 512 << 10

// gatherer makes one table's batches. The snapshot and the stream each have one.
type gatherer struct {
	out     source.Output
	index   int
	name    name
	schema  batch.Schema
	parsers []textvalue.Parser
	rows    *batch.Builder
	size    int
}

func (c *cdc) newGatherer(out source.Output, index int, l layout) *gatherer {
	g := &gatherer{out: out, index: index, name: c.tables[index].name, schema: c.schemaOf(l)}
	g.rows = batch.NewBuilder(&g.schema)
	for _, col := range g.schema.Columns {
		g.parsers = append(g.parsers, textvalue.For(col.Type))
	}
	return g
}

// add takes a row, in which the columns that are set in unchanged, if any, are left out.
func (g *gatherer) add(op batch.Op, values row, unchanged []bool) error {
	if len(values) != len(g.parsers) {
		return mismatch("the server has sent %d values for the %d columns of table %s", len(values), len(g.parsers), g.name)
	}
	before := g.rows.Len()
	g.rows.AppendOp(op)
	for i, value := range values {
		switch column := g.rows.Column(i); {
		case value != nil:
			g.size += len(value)
			if err := g.parsers[i](column, value); err != nil {
				g.rows.Truncate(before)
				if g.schema.Columns[i].Kind != batch.Varchar {
					err = fmt.Errorf("%w; the source property text_columns = %s passes it on as text", err, g.schema.Columns[i].Name)
				}
				return g.reject(values, i, err)
			}
		case unchanged != nil && unchanged[i]:
			column.AppendUnchanged()
		default:
			column.AppendNull()
		}
	}
	if g.size += 4 * len(values); g.size >= emitSize && op != batch.UpdateDelete {
		return g.emit()
	}
	return nil
}

func (g *gatherer) reject(values row, column int, cause error) error {
	// The old half of an update would remove the row that the target has.
	if last := g.rows.Len() - 1; last >= 0 && g.rows.Batch().Op(last) == batch.UpdateDelete {
		g.rows.Truncate(last)
	}
	var key []byte
	for _, i := range g.schema.Key {
		key = fmt.Appendf(key, ", %s=%.60s", g.schema.Columns[i].Name, values[i])
	}
	reason := fmt.Errorf("table %s%s, column %q: %w", g.name, key, g.schema.Columns[column].Name, cause)
	return g.out.Reject(g.index, bytes.Join(values, []byte("\t")), reason)
}

func (g *gatherer) emit() error {
	if g.rows.Len() == 0 {
		return nil
	}
	err := g.out.Emit(g.index, g.rows.Batch())
	g.rows.Truncate(0)
	g.size = 0
	return err
}
