package convert

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
)

// ZeroBytes says what becomes of a zero byte in text, which Postgres cannot hold. Any value but
// the two below refuses the row.
type ZeroBytes string

const (
	stripZeros   ZeroBytes = "strip"
	replaceZeros ZeroBytes = "replace"
)

var errZeroByte = errors.New("the text has a zero byte, which Postgres cannot hold; set zero_bytes to strip or replace to change such text")

func (z ZeroBytes) substitute() ([]byte, error) {
	switch z {
	case stripZeros:
		return nil, nil
	case replaceZeros:
		return []byte("\uFFFD"), nil
	}
	return nil, errZeroByte
}

func (z ZeroBytes) appendText(dst []byte, c *batch.Column, i int) ([]byte, error) {
	text := c.Bytes(i)
	if bytes.IndexByte(text, 0) < 0 {
		return append(dst, text...), nil
	}
	with, err := z.substitute()
	return append(dst, bytes.ReplaceAll(text, []byte{0}, with)...), err
}

// unescape deals with the escaped zero bytes in the JSON that follows start.
func (z ZeroBytes) unescape(dst []byte, start int) ([]byte, error) {
	zero := []byte(`\u0000`)
	if !bytes.Contains(dst[start:], zero) {
		return dst, nil
	}
	rest := bytes.Clone(dst[start:])
	for dst = dst[:start]; len(rest) > 0; {
		n := 1
		if bytes.HasPrefix(rest, zero) {
			with, err := z.substitute()
			if err != nil {
				return dst, err
			}
			dst, rest = append(dst, with...), rest[len(zero):]
			continue
		} else if rest[0] == '\\' {
			n = min(2, len(rest))
		}
		dst, rest = append(dst, rest[:n]...), rest[n:]
	}
	return dst, nil
}

// sourceText returns the plain text of a kind, or nil if it has none that a reader would expect.
func sourceText(kind batch.Kind, zeros ZeroBytes) Encoder {
	switch kind {
	case batch.Varchar, batch.JSONB:
		return zeros.appendText
	case batch.Bytea, batch.Variant, batch.List, batch.Struct, batch.Map, batch.Vector:
		return nil
	case batch.Serial:
		return decimalText(kind)
	}
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) { return encode.AppendText(dst, c, i), nil }
}

func isString(t *catalog.Type) bool {
	return t.Enum || t.Receiver == "textrecv" || slices.Contains([]string{"varchar", "bpchar", "name", "char"}, t.Builtin())
}

func stringCodec(kind batch.Kind, to *catalog.Type, zeros ZeroBytes) *Codec {
	text := sourceText(kind, zeros)
	if text == nil {
		return nil
	}
	name, shape := to.Builtin(), general
	if kind == batch.Varchar {
		shape = plainText
	}
	if check := lengthCheck(name, to.Modifier-4); check != nil {
		unchecked := text
		shape = general
		text = func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			out, err := unchecked(dst, c, i)
			if err == nil {
				err = check(out[len(dst):])
			}
			return out, err
		}
	}
	return &Codec{
		Wire: WireOf("text"), Append: text, text: text, shape: shape, Direct: name != "char",
		Exact: name == "text" || name == "varchar" || to.Enum, Checked: name == "",
	}
}

// lengthCheck refuses what the server would cut short without a word: spaces beyond a varchar's
// length, and anything beyond that of a name or a "char".
func lengthCheck(name string, length int) func([]byte) error {
	switch {
	case name == "name" || name == "char":
		limit := map[string]int{"name": 63, "char": 1}[name]
		return func(text []byte) error {
			if len(text) > limit {
				return fmt.Errorf("%d bytes are too long for type %q", len(text), name)
			}
			return nil
		}
	case length <= 0 || name != "varchar" && name != "bpchar":
		return nil
	}
	return func(text []byte) error {
		if name == "bpchar" {
			text = bytes.TrimRight(text, " ")
		}
		if len(text) > length && utf8.RuneCount(text) > length {
			return fmt.Errorf("%d characters are too long for a column of %d", utf8.RuneCount(text), length)
		}
		return nil
	}
}

func jsonCodec(kind batch.Kind, name string, zeros ZeroBytes) *Codec {
	if kind == batch.Variant {
		return nil
	}
	text := func(dst []byte, c *batch.Column, i int) (out []byte, err error) {
		if kind == batch.Varchar || kind == batch.JSONB {
			out, err = zeros.appendText(dst, c, i)
		} else {
			out = encode.AppendJSON(dst, c, i)
		}
		if err != nil || name == "json" { // json keeps its escapes as they are written
			return out, err
		}
		return zeros.unescape(out, len(dst))
	}
	codec := &Codec{Wire: WireOf(name), Append: text, text: text, Direct: true, Checked: true}
	if name == "jsonb" {
		const formatVersion = 1
		codec.Append = func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return text(append(dst, formatVersion), c, i)
		}
	}
	return codec
}

func boolCodec() *Codec {
	return &Codec{
		Wire: WireOf("bool"), shape: oneByte, Direct: true, Exact: true, Total: true, text: sourceText(batch.Boolean, ""),
		Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			if c.Bool(i) {
				return append(dst, 1), nil
			}
			return append(dst, 0), nil
		},
	}
}

func byteaCodec() *Codec {
	return &Codec{
		Wire: WireOf("bytea"), shape: verbatim, Direct: true, Exact: true, Total: true,
		Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) { return append(dst, c.Bytes(i)...), nil },
		text: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\x`...), c.Bytes(i)), nil
		},
	}
}

// uuidCodec parses here, so that a uuid key, the commonest after integers, needs no help from the
// server to be compared.
func uuidCodec(zeros ZeroBytes) *Codec {
	return &Codec{
		Wire: WireOf("uuid"), Direct: true, Exact: true, text: zeros.appendText,
		Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			out, err := zeros.appendText(dst, c, i)
			if err != nil {
				return out, err
			}
			id, ok := parseUUID(out[len(dst):])
			if !ok {
				return out, fmt.Errorf("%.60q is not a uuid", c.Text(i))
			}
			return append(out[:len(dst)], id[:]...), nil
		},
	}
}

// parseUUID takes what Postgres does: 32 hex digits, perhaps in braces, with or without a hyphen
// after any group of four but the last.
func parseUUID(text []byte) (id [16]byte, ok bool) {
	if n := len(text); n > 2 && text[0] == '{' && text[n-1] == '}' {
		text = text[1 : n-1]
	}
	for at := 0; at < len(id); at += 2 {
		if at > 0 && len(text) > 0 && text[0] == '-' {
			text = text[1:]
		}
		if len(text) < 4 {
			return id, false
		}
		if _, err := hex.Decode(id[at:at+2], text[:4]); err != nil {
			return id, false
		}
		text = text[4:]
	}
	return id, len(text) == 0
}
