package kafka

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

// maxShapes bounds the schemas that are remembered. A topic has two at a time, of keys and of values.
const maxShapes = 8

// debeziumParser reads envelopes, with or without Kafka Connect's wrapper of schema and payload.
type debeziumParser struct {
	wrapper, envelope, key, before, after jsonrow.Splitter
	shapes                                map[string]*shape
}

var actions = map[string]action{`"c"`: write, `"r"`: write, `"u"`: update, `"d"`: remove, `"t"`: truncate}

func (p *debeziumParser) parse(value []byte, c *change) error {
	if string(value) == "null" {
		c.action = tombstone
		return nil
	}
	members, err := p.wrapper.Members(value)
	if err != nil {
		return err
	}
	payload, envelope, err := p.unwrap(members)
	switch {
	case err != nil:
		return err
	case string(payload) == "null":
		c.action = tombstone
		return nil
	case payload != nil:
		if members, err = p.envelope.Members(payload); err != nil {
			return err
		}
	}
	op := valueOf(members, "op")
	if c.action = actions[string(op)]; op == nil {
		return errors.New(`it has no field "op", so it is no Debezium envelope`)
	} else if c.action == 0 {
		return fmt.Errorf("its op is %.20s, which is none of c, r, u, d and t", op)
	}
	if c.old, err = image(&p.before, valueOf(members, "before"), envelope.field("before")); err != nil {
		return fmt.Errorf("before: %w", err)
	}
	c.shape = envelope.field("after")
	if c.row, err = image(&p.after, valueOf(members, "after"), c.shape); err != nil {
		return fmt.Errorf("after: %w", err)
	} else if len(c.row) == 0 && (c.action == write || c.action == update) {
		return fmt.Errorf(`its op is %s, and it has no row in "after"`, op)
	}
	return nil
}

func valueOf(members []jsonrow.Member, name string) []byte {
	if m := memberExactly(members, name); m != nil {
		return m.Value
	}
	return nil
}

// unwrap returns a nil payload if the members are no wrapper.
func (p *debeziumParser) unwrap(members []jsonrow.Member) (payload []byte, of *shape, err error) {
	schema, payload := valueOf(members, "schema"), valueOf(members, "payload")
	switch {
	case len(members) != 2 || schema == nil || payload == nil || !isNull(schema) && !isObject(schema):
		return nil, nil, nil
	case isNull(schema):
		return payload, nil, nil
	}
	if of = p.shapes[string(schema)]; of == nil {
		if err := json.Unmarshal(schema, &of); err != nil {
			return nil, nil, fmt.Errorf("its schema is not one of Kafka Connect: %w", err)
		} else if len(p.shapes)%maxShapes == 0 {
			p.shapes = map[string]*shape{}
		}
		p.shapes[string(schema)] = of
	}
	return payload, of, nil
}

// unwrapKey replaces a key that is a wrapper by its payload. It returns a payload that is no object.
func (p *debeziumParser) unwrapKey(c *change) (bare []byte, err error) {
	payload, of, err := p.unwrap(c.key)
	if err != nil || payload == nil {
		return nil, err
	} else if !isObject(payload) && !isNull(payload) {
		return payload, nil
	}
	c.keyShape = of
	c.key, err = image(&p.key, payload, of)
	return nil, err
}

// image returns the fields of a row as JSON that needs no schema. Those that Debezium did not have are nil.
func image(splitter *jsonrow.Splitter, object []byte, of *shape) ([]jsonrow.Member, error) {
	if isNull(object) {
		return nil, nil
	}
	members, err := splitter.Members(object)
	for i := 0; err == nil && i < len(members); i++ {
		m := &members[i]
		if isPlaceholder(m.Value) {
			m.Value = nil
		} else if m.Value, err = of.fieldAt(i, m.Name).convert(m.Value); err != nil {
			err = fmt.Errorf("field %.100q: %w", m.Name, err)
		} else if m.Value[0] == '[' && isPlaceholder(m.Value) { // decimals show it only now
			m.Value = nil
		}
	}
	return members, err
}

// placeholder is what Debezium writes for a large value that an update did not touch.
const placeholder = "__debezium_unavailable_value"

// placeholders are its spellings as text, bytes and hstore, and in arrays of text, bytes and UUIDs.
var placeholders = func() map[string]bool {
	id := md5.Sum([]byte(placeholder)) // Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	text, binary := strconv.Quote(placeholder), strconv.Quote(base64.StdEncoding.EncodeToString([]byte(placeholder)))
	pair := "{" + text + ":" + text + "}"
	return map[string]bool{
		text: true, binary: true, pair: true, strconv.Quote(pair): true, "[" + text + "]": true, "[" + binary + "]": true,
		fmt.Sprintf(`["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]): true,
	}
}()

func isPlaceholder(value []byte) bool {
	switch {
	case len(value) < len(placeholder) || len(value) > 1024:
		return false
	case placeholders[string(value)]:
		return true
	case value[0] != '[' || bytes.Count(value, []byte(",")) != len(placeholder)-1:
		return false
	}
	// An array of numbers has one for each of its bytes.
	return slices.EqualFunc(bytes.Split(value, []byte(",")), []byte(placeholder), func(element []byte, b byte) bool {
		n, err := strconv.ParseFloat(string(bytes.Trim(element, `[]" `)), 64)
		return err == nil && n == float64(b)
	})
}
