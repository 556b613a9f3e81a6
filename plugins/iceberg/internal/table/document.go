package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// document is a JSON object that is split into its members, and its arrays into their elements, without
// parsing those. So what we do not know is kept, and a long list of snapshots costs little more than a copy.
type document struct {
	names  []string
	values map[string][]byte
	arrays map[string][][]byte
}

func newDocument() document {
	return document{values: map[string][]byte{}, arrays: map[string][][]byte{}}
}

// split borrows the text.
func split(text []byte) (document, error) {
	d := newDocument()
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	next := func() ([]byte, error) {
		value, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		return text[end-len(value) : end], err
	}
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return d, errors.New("it is no JSON object")
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return d, err
		}
		name := token.String()
		d.claim(name)
		if decoder.PeekKind() != '[' {
			if d.values[name], err = next(); err != nil {
				return d, err
			}
			continue
		}
		_, _ = decoder.ReadToken() // it was peeked at
		elements := [][]byte{}
		for decoder.PeekKind() != ']' {
			element, err := next()
			if err != nil {
				return d, err
			}
			elements = append(elements, element)
		}
		_, _ = decoder.ReadToken()
		d.arrays[name] = elements
	}
	_, _ = decoder.ReadToken()
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return d, errors.New("something follows the JSON object")
	}
	return d, nil
}

func (d *document) clone() document {
	return document{slices.Clone(d.names), maps.Clone(d.values), maps.Clone(d.arrays)}
}

// claim gives the name a place and no value.
func (d *document) claim(name string) {
	if !slices.Contains(d.names, name) {
		d.names = append(d.names, name)
	}
	delete(d.values, name)
	delete(d.arrays, name)
}

func (d *document) set(name string, value any) {
	d.claim(name)
	d.values[name] = JSON(value)
}

func (d *document) setArray(name string, elements [][]byte) {
	d.claim(name)
	d.arrays[name] = elements
}

func (d *document) add(name string, element any) {
	d.setArray(name, append(slices.Clip(d.arrays[name]), JSON(element)))
}

// get leaves into alone if the member is missing.
func (d *document) get(name string, into any) error {
	if value, ok := d.values[name]; ok {
		return json.Unmarshal(value, into)
	}
	return nil
}

func (d *document) appendTo(text []byte) []byte {
	text = append(text, '{')
	for i, name := range d.names {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, JSON(name)...), ':')
		if value, ok := d.values[name]; ok {
			text = append(text, value...)
			continue
		}
		text = append(text, '[')
		for j, element := range d.arrays[name] {
			if j > 0 {
				text = append(text, ',')
			}
			text = append(text, element...)
		}
		text = append(text, ']')
	}
	return append(text, '}')
}

// JSON is json.Marshal for the values of this connector, which all have a JSON form.
func JSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
