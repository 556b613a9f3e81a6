package apply

import (
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// copySize is about the bytes of rows that are encoded at a time.
const copySize = 60 << 10

// copy inserts list by COPY. It rejects rows as it meets them, which spares the fastest path a pass
// over the values.
func (c *Changes) copy(tx *session.Tx, list []change) error {
	var block convert.Block
	var buffer []byte
	sources := make([]convert.Source, len(c.plan.columns))
	for i, col := range c.plan.columns {
		sources[i] = convert.Source{Codec: col.codec, Values: c.rows.Column(col.at)}
	}
	step := max(copySize/(c.rows.Size()/max(c.rows.Len(), 1)+4*len(sources)), 1)
	return tx.Copy(c.plan.sql.copyInto, func() (_ []byte, err error) {
		for buffer = buffer[:0]; len(list) > 0 && len(buffer) == 0 && err == nil; {
			some := list[:min(step, len(list))]
			list = list[len(some):]
			from, done := int(some[0].row), false
			if int(some[len(some)-1].row) == from+len(some)-1 && from>>3 >= len(*c.rejected) { // a run with no row rejected
				buffer, done = block.Append(buffer, sources, from, from+len(some))
			}
			if !done {
				buffer, err = c.appendOneByOne(tx, buffer, some)
			}
		}
		return buffer, err
	})
}

func (c *Changes) appendOneByOne(tx *session.Tx, buffer []byte, list []change) ([]byte, error) {
	for _, x := range list {
		row, start := int(x.row), len(buffer)
		if c.rejected.Has(row) {
			continue
		}
		buffer = be.AppendUint16(buffer, uint16(len(c.plan.columns)))
		for _, col := range c.plan.columns {
			var err error
			values := c.rows.Column(col.at)
			if buffer, err = col.codec.AppendField(buffer, values, row); err == nil && values.IsUnchanged(row) {
				err = errUnchangedInsert
			}
			if err != nil {
				if err := c.reject(tx, row, col.Name, err); err != nil {
					return nil, err
				}
				buffer = buffer[:start]
				break
			}
		}
	}
	return buffer, nil
}
