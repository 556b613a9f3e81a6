package apply

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// Plan is how one stream's rows go into one state of a table.
type Plan struct {
	name    string
	table   *catalog.Table
	stream  Stream
	options convert.Options

	// key is empty unless the stream is keyed.
	columns, key []*column
	// write is insert, or with a key an upsert.
	insert, write, remove *statement
	// params is the one to fill. The server may be busy with sent.
	params, sent *convert.Params
}

// column is one of the table's that the stream fills.
type column struct {
	*catalog.Column
	// at is its position in the stream.
	at      int
	sql     string
	isKey   bool
	convert convert.Func
}

func (p *Plan) serves(table *catalog.Table, stream *Stream, options convert.Options) bool {
	return p != nil && p.options == options && reflect.DeepEqual(p.table, table) && reflect.DeepEqual(&p.stream, stream)
}

// Watched reports whether a change can reach other rows of the table, or be seen by a trigger. No change is
// then left out, or moved ahead of another, to save work.
func (p *Plan) Watched() bool { return p.table.Triggers || p.table.ReferencesItself }

// SameKey reports whether two plans tell rows apart by the same columns, in the same order.
func (p *Plan) SameKey(other *Plan) bool {
	return slices.EqualFunc(p.key, other.key, func(a, b *column) bool { return a.Name == b.Name })
}

func newPlan(name string, table *catalog.Table, stream *Stream, options convert.Options) (*Plan, error) {
	if err := table.CheckEngine(); err != nil {
		return nil, err
	}
	p := &Plan{name: name, table: table, stream: *stream, options: options, params: &convert.Params{}, sent: &convert.Params{}}
	for at := range stream.Schema.Columns {
		if err := p.addColumn(at); err != nil {
			return nil, fmt.Errorf("column %q: %w", stream.Schema.Columns[at].Name, err)
		}
	}
	for _, c := range table.Columns {
		if c.Required && !table.Triggers && p.column(c.Name) == nil {
			return nil, fmt.Errorf("column %q is NOT NULL without a default, and the stream does not have it", c.Name)
		}
	}
	p.insert = p.insertStatement("")
	if p.write = p.insert; !stream.Keyed {
		return p, nil
	}
	for _, at := range stream.Schema.Key {
		p.key = append(p.key, p.columns[at])
	}
	if !slices.ContainsFunc(table.Unique, p.isKeyIndex) {
		return nil, fmt.Errorf("it needs a primary key or a unique B-tree index on exactly the sink's key (%s)", joined(p.key, ", ", quoted))
	}
	p.write, p.remove = p.insertStatement(p.onDuplicate()), p.removeStatement()
	return p, nil
}

func (p *Plan) addColumn(at int) (err error) {
	field := p.stream.Schema.Columns[at]
	c := &column{Column: p.table.Column(field.Name), at: at, isKey: p.stream.Keyed && slices.Contains(p.stream.Schema.Key, at)}
	switch {
	case c.Column == nil:
		return errors.New("the table does not have it, or the user has no privilege on it")
	case c.Generated:
		return errors.New("it is generated, so the stream cannot have it")
	case p.column(c.Name) != nil:
		return errors.New("the stream has it twice, since MySQL ignores the case of a column's name")
	case c.isKey && !convert.CanBeKey(c.Column):
		return fmt.Errorf("the type %s cannot be part of a key", c.Declared)
	}
	options := p.options
	options.Round = options.Round && !c.isKey // which could make one key of two
	c.sql = session.Quote(c.Name)
	c.convert, err = convert.For(field.Type, c.Column, options)
	p.columns = append(p.columns, c)
	return err
}

func (p *Plan) column(name string) *column {
	if at := slices.IndexFunc(p.columns, func(c *column) bool { return c.Name == name }); at >= 0 {
		return p.columns[at]
	}
	return nil
}

// isKeyIndex takes an index on prefixes too. Keys that differ only after those collide, and onDuplicate
// refuses that.
func (p *Plan) isKeyIndex(index catalog.Index) bool {
	return !index.Hashed && len(index.Columns) == len(p.key) &&
		!slices.ContainsFunc(p.key, func(c *column) bool { return !slices.Contains(index.Columns, c.Name) })
}
