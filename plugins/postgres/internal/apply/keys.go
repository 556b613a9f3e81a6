package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// KeyNames returns the key's columns as SQL. Keys of two plans compare if these are the same.
func (p *Plan) KeyNames() string { return names(p.key) }

// DeletesMakeRoom reports whether deleting a row early can let another key's row in, and is safe.
func (p *Plan) DeletesMakeRoom() bool { return p.merges && p.otherUnique }

// KeySQL is how one key column is compared as the table's index does.
type KeySQL struct {
	// FromText reads back a value that SendKeys sent.
	FromText func(text string) string
	Equals   string
}

// KeySQL returns an entry for each key column.
func (p *Plan) KeySQL() []KeySQL {
	key := make([]KeySQL, len(p.key))
	for i, k := range p.key {
		key[i] = KeySQL{func(text string) string { return k.collate(cast(text, k.Type.SQL())) }, k.Type.Equals}
	}
	return key
}

// SendKeys hands the keys of the changes to the statement that use builds around a query. That
// query returns one row: the least tag, and a text array whose first row is the tags and whose
// other rows are the key columns. The statement's own parameters are numbered from firstParam.
//
// A key that the server cannot read is left out, since Apply will reject its row.
func (c *Changes) SendKeys(tx *session.Tx, tag func(row int, removes bool) int64, use func(query string, firstParam int) string, params ...[]byte) error {
	key := c.plan.key
	tags := &column{codec: &convert.Codec{Wire: convert.WireOf("int8")}, at: len(c.plan.columns)}
	sql := use(fmt.Sprintf("SELECT min(u.%[1]s), ARRAY[array_agg(u.%[1]s::text), %s] FROM %s", tags.alias(),
		each(key, ", ", func(k *column) string { return "array_agg(" + k.heldValue() + `::text COLLATE "C")` }),
		source(append(slices.Clone(key), tags))), len(key)+2)
	try := func(list []change) error {
		keys, err := c.params(key, list)
		if err != nil {
			return err
		}
		tagged := beginArray(make([]byte, 0, arrayHeader+12*len(list)), tags.codec.Wire.OID)
		for _, x := range list {
			tagged = be.AppendUint64(be.AppendUint32(tagged, 8), uint64(tag(int(x.row), x.action == remove)))
		}
		return tx.Try(func() error {
			tx.Queue(sql, slices.Concat(keys, [][]byte{finishArray(tagged, len(list))}, params), nil)
			return nil
		})
	}
	for rest := *c; ; rest.list = rest.list[1:] {
		failure, err := rest.advance(tx, try)
		if failure == nil || err != nil {
			return err
		}
		if column, err := rest.probe(tx, key, failure); column == "" {
			return cmp.Or(err, failure)
		}
	}
}
