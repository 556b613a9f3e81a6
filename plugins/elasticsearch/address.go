package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

const (
	longestID        = 512
	longestIndexName = 255
)

// place is where the document with some id is. Its strings may borrow a batch's memory.
type place struct{ index, routing string }

// addresser finds the id and the place of rows. With an error, its methods name the column at fault, or -1.
type addresser struct {
	*layout
	config *config

	// Made-up ids are a prefix and a count. Unlike the server's own, they let a retry recognize what it stored before.
	prefix string
	count  uint64

	id, part  []byte
	goodIndex string
}

func newAddresser(l *layout, c *config) *addresser {
	return &addresser{layout: l, config: c, prefix: rand.Text()[:20]}
}

func (a *addresser) idOf(row batch.Row) (id string, column int, err error) {
	if len(a.key) == 0 {
		a.count++
		a.id = strconv.AppendUint(append(a.id[:0], a.prefix...), a.count, 36)
		return string(a.id), -1, nil
	}
	a.id = a.id[:0]
	for n, column := range a.key {
		if row.IsNull(column) {
			return "", column, errors.New("it is NULL, and part of the document's id")
		}
		if a.part = appendKeyText(a.part[:0], row.Batch.Column(column), row.Index); n == len(a.key)-1 {
			a.id = append(a.id, a.part...)
		} else {
			a.id = append(appendEscaped(a.id, a.part, a.config.Delimiter[0]), a.config.Delimiter...)
		}
	}
	if column = -1; len(a.key) == 1 {
		column = a.key[0]
	}
	if len(a.id) == 0 || len(a.id) > longestID {
		return "", column, fmt.Errorf("the document's id would have %d bytes, and must have 1 to %d", len(a.id), longestID)
	}
	return string(a.id), -1, nil
}

// appendKeyText spells equal values alike, and others differently.
func appendKeyText(dst []byte, c *batch.Column, i int) []byte {
	switch kind := c.Field().Kind; {
	case numbers.HasSpellings(kind):
		text := encode.AppendText(dst, c, i)
		return append(text[:len(dst)], numbers.Canonical(kind, text[len(dst):])...)
	case kind == batch.Serial:
		return strconv.AppendInt(dst, c.Int64(i), 10)
	default:
		return encode.AppendText(dst, c, i)
	}
}

// appendEscaped keeps a part of an id from seeming to end early. Escaping whole delimiters alone would
// not do: with "__", both ("a_", "b") and ("a", "_b") would give a___b.
func appendEscaped(dst, part []byte, delimiterStart byte) []byte {
	for _, b := range part {
		if b == delimiterStart || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return dst
}

func (a *addresser) placeOf(row batch.Row) (p place, column int, err error) {
	if p.index = a.config.Index; a.index >= 0 {
		if p.index, err = a.indexOf(row); err != nil {
			return p, a.index, err
		}
	}
	if a.routing >= 0 {
		if p.routing = row.Text(a.routing); p.routing == "" {
			return p, a.routing, errors.New("it is NULL or empty, and the row's routing value")
		}
	}
	return p, -1, nil
}

func (a *addresser) indexOf(row batch.Row) (string, error) {
	name := row.Text(a.index)
	switch {
	case row.IsNull(a.index):
		return "", errors.New("it is NULL, and names the row's index")
	case name == a.goodIndex && name != "":
		return a.goodIndex, nil
	case strings.HasPrefix(name, "."):
		return "", errors.New("an index whose name starts with a dot belongs to the server")
	case !strings.HasPrefix(name, a.config.indexPrefix()):
		return "", fmt.Errorf("the index does not match index_pattern %s", a.config.IndexPattern)
	}
	if err := checkIndexName(name); err != nil {
		return "", err
	}
	a.goodIndex = strings.Clone(name)
	return a.goodIndex, nil
}

// checkIndexName refuses whatever the server would read as other than one index: patterns, lists,
// exclusions, date math and other clusters.
func checkIndexName(name string) error {
	const forbidden = `\/*?"<>|,#:`
	switch {
	case name == "" || name == "." || name == ".." || len(name) > longestIndexName:
		return fmt.Errorf("an index's name has 1 to %d bytes, and not only one or two dots", longestIndexName)
	case strings.ContainsAny(name, forbidden) || strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }):
		return fmt.Errorf("an index's name cannot be a pattern or date math, nor have a space, a control character or any of %s", forbidden)
	case strings.ContainsAny(name[:1], "_-+"):
		return errors.New("an index's name cannot start with _, - or +")
	}
	return nil
}
