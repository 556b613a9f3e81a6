package kafka

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

type action int

const (

	// write adds a row, or replaces the one with its key. update is a write of a row that exists.
	write action = iota + 1
	update
	// remove is Debezium's delete, and tombstone a record without a value.
	remove
	tombstone
	truncate
)

// change is what one record says. It lasts until its parser reads the next.
type change struct {
	action action
	// key has the fields of the record's key, or, if it is bare, its one value without a name.
	key     []jsonrow.Member
	bareKey bool
	// row is the new row, and old what the record has of the one before.
	row, old []jsonrow.Member
	// shape and keyShape are the schemas of row and key, if the record has them.
	shape, keyShape *shape
}

// parser reads records of one format, whatever the columns.
type parser struct {
	format     string
	key, row   jsonrow.Splitter
	debezium   debeziumParser
	change     change
	bare       [1]jsonrow.Member
	metBareKey bool
}

func newParser(format string) *parser { return &parser{format: format} }

func (p *parser) parse(record *kgo.Record) (c *change, err error) {
	p.change = change{}
	if c = &p.change; p.format != plain {
		if err := p.parseKey(record.Key); err != nil {
			return nil, fmt.Errorf("its key: %w", err)
		}
	}
	switch {
	case record.Value == nil && p.format == plain:
		err = errors.New("it has no value; if that means a delete, set the source's format to upsert")
	case record.Value == nil:
		c.action = tombstone
	case len(record.Value) > 5 && record.Value[0] == 0:
		err = errors.New("it starts with a zero byte, as records made for a schema registry do; only plain JSON can be read")
	case p.format == debezium:
		err = p.debezium.parse(record.Value, c)
	default:
		c.action = write
		c.row, err = p.row.Members(record.Value)
	}
	return c, err
}

// parseKey reads an object, a JSON string or any other text. Text is taken as a string even if it spells
// a number, so that the column's type decides what it is.
func (p *parser) parseKey(key []byte) (err error) {
	c := &p.change
	if isObject(key) {
		if c.key, err = p.key.Members(key); err != nil || p.format != debezium {
			return err
		}
		if key, err = p.debezium.unwrapKey(c); err != nil || key == nil {
			return err
		}
	}
	if key == nil {
		return nil
	} else if len(key) < 2 || key[0] != '"' || key[len(key)-1] != '"' || !jsontext.Value(key).IsValid() {
		if key, err = jsontext.AppendQuote(nil, key); err != nil {
			return errors.New("it is not text")
		}
	}
	p.bare[0].Value = key
	c.key, c.bareKey, p.metBareKey = p.bare[:], true, true
	return nil
}

func isObject(text []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(text, " \t\r\n"), []byte("{")) }

func isNull(value []byte) bool { return value == nil || string(value) == "null" }

func memberExactly(members []jsonrow.Member, name string) *jsonrow.Member {
	for i := range members {
		if string(members[i].Name) == name {
			return &members[i]
		}
	}
	return nil
}

// memberNamed returns the member that a column of that name would take, or nil.
func memberNamed(members []jsonrow.Member, name string) *jsonrow.Member {
	if m := memberExactly(members, name); m != nil || len(members) == 0 {
		return m
	}
	folded := jsonrow.Fold(name)
	for i := range members {
		if jsonrow.Fold(string(members[i].Name)) == folded {
			return &members[i]
		}
	}
	return nil
}
