package cql

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Encoder appends the protocol's form of a slot that is not NULL, or says why the type cannot hold it.
type Encoder func(dst []byte, c *batch.Column, i int) ([]byte, error)

// NewEncoder returns the encoder from one type to another. If the values are part of a key, those that
// are equal get the same bytes, and one that would get the bytes of another is refused.
func NewEncoder(from batch.Type, to Type, key bool) (e Encoder, err error) {
	switch to.Name {
	case "boolean":
		if from.Kind == batch.Boolean {
			e = boolean
		}
	case "tinyint", "smallint", "int", "bigint":
		e = toInteger(from.Kind, to.Name)
	case "varint", "decimal":
		e = toBig(from.Kind, to.Name, key)
	case "float", "double":
		e = toFloat(from.Kind, to.Name, key)
	case "text", "ascii":
		e = toText(from, to.Name, key)
	case "blob":
		if from.Kind == batch.Bytea || from.Kind == batch.Variant {
			e = verbatim
		}
	case "uuid", "timeuuid", "inet":
		if from.Kind == batch.Varchar {
			e = map[string]Encoder{"uuid": uuid, "timeuuid": timeUUID, "inet": inet}[to.Name]
		}
	case "date", "time", "timestamp", "duration":
		e = toTemporal(from.Kind, to.Name, key)
	case "list", "set", "map", "vector", "tuple", UserDefined:
		e, err = toNested(from, to, key)
	}
	if e == nil && err == nil {
		err = fmt.Errorf("%s does not go into %s", from, to.Text)
	}
	return e, err
}

func boolean(dst []byte, c *batch.Column, i int) ([]byte, error) {
	if c.Bool(i) {
		return append(dst, 1), nil
	}
	return append(dst, 0), nil
}

func verbatim(dst []byte, c *batch.Column, i int) ([]byte, error) {
	return append(dst, c.Bytes(i)...), nil
}

func toText(from batch.Type, name string, key bool) Encoder {
	severalSpellings := len(from.Fields) > 0 || slices.Contains([]batch.Kind{batch.Decimal, batch.Float32, batch.Float64, batch.Interval}, from.Kind)
	switch {
	case from.Kind == batch.Bytea, from.Kind == batch.Variant, key && severalSpellings:
		return nil
	case from.Kind == batch.Varchar && name == "text":
		return verbatim
	}
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		start := len(dst)
		dst = encode.AppendText(dst, c, i)
		if name == "ascii" && slices.ContainsFunc(dst[start:], func(b byte) bool { return b > unicode.MaxASCII }) {
			return nil, errors.New("it is not ASCII")
		}
		return dst, nil
	}
}

func uuid(dst []byte, c *batch.Column, i int) ([]byte, error) {
	text := c.Text(i)
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		text = strings.Replace(text, "-", "", 4)
	}
	dst, err := hex.AppendDecode(dst, []byte(text))
	if err != nil || len(text) != 32 {
		return nil, errors.New("it is not a UUID")
	}
	return dst, nil
}

func timeUUID(dst []byte, c *batch.Column, i int) ([]byte, error) {
	dst, err := uuid(dst, c, i)
	if err == nil && dst[len(dst)-10]>>4 != 1 {
		return nil, errors.New("it is not a UUID of version 1, as a timeuuid must be")
	}
	return dst, err
}

func inet(dst []byte, c *batch.Column, i int) ([]byte, error) {
	address, err := netip.ParseAddr(c.Text(i))
	if err != nil || address.Zone() != "" {
		return nil, errors.New("it is not an IP address without a mask or a zone")
	}
	return append(dst, address.AsSlice()...), nil
}
