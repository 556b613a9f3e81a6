package convert

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
)

var errTooLong = errors.New("it is too long")

func isBinary(kind batch.Kind) bool { return kind == batch.Bytea || kind == batch.Variant }

func (o Options) addString(p *Params, text string) error {
	if len(text) > o.MaxValue {
		return fmt.Errorf("its %d bytes are more than the server's max_allowed_packet lets through", len(text))
	}
	p.Text(text)
	return nil
}

// toText checks the length itself, since even a strict server cuts off spaces that do not fit.
func toText(kind batch.Kind, to *catalog.Column, o Options) Func {
	if isBinary(kind) {
		return nil
	}
	padded, inUTF8, surelyFits := to.Type == "char", strings.HasPrefix(to.Charset, "utf8"), min(to.Characters, to.Bytes)
	return func(p *Params, c *batch.Column, i int) error {
		text := plainText(p, c, i)
		if padded {
			text = strings.TrimRight(text, " ")
		}
		if size := int64(len(text)); size > surelyFits && (inUTF8 && size > to.Bytes || int64(utf8.RuneCountInString(text)) > to.Characters) {
			return errTooLong
		}
		return o.addString(p, text)
	}
}

func toBinary(kind batch.Kind, to *catalog.Column, o Options) Func {
	if !isBinary(kind) && kind != batch.Varchar {
		return nil
	}
	padded := to.Type == "binary"
	return func(p *Params, c *batch.Column, i int) error {
		switch size := int64(len(c.Bytes(i))); {
		case size > to.Bytes:
			return errTooLong
		case size < to.Bytes && padded:
			return errors.New("it is too short, and would be filled up with zeros")
		}
		return o.addString(p, c.Text(i))
	}
}

func toJSON(kind batch.Kind, o Options) Func {
	if kind == batch.Variant {
		return nil
	}
	return func(p *Params, c *batch.Column, i int) error {
		if kind == batch.Varchar || kind == batch.JSONB {
			return o.addString(p, c.Text(i))
		}
		return o.addString(p, p.keep(encode.AppendJSON(p.spelled, c, i)))
	}
}

// toMembers wants the very spelling of a member, since the server takes an unknown "2" for the second one.
func toMembers(kind batch.Kind, to *catalog.Column) Func {
	if isBinary(kind) {
		return nil
	}
	members := membersOf(to.Declared)
	errUnknown := errors.New("it is not among the column's members")
	return func(p *Params, c *batch.Column, i int) error {
		text := plainText(p, c, i)
		if to.Type == "enum" && !members[text] {
			return errUnknown
		}
		if to.Type == "set" && text != "" {
			given := strings.Split(text, ",")
			for n, member := range given {
				if !members[member] {
					return errUnknown
				} else if slices.Contains(given[:n], member) {
					return errors.New("it has a member twice")
				}
			}
		}
		p.Text(text)
		return nil
	}
}

// membersOf reads the quoted texts in a type such as enum('a','b').
func membersOf(declared string) map[string]bool {
	members, quoted := map[string]bool{}, false
	var member []byte
	for i := 0; i < len(declared); i++ {
		b, more := declared[i], i+1 < len(declared)
		switch {
		case !quoted:
			quoted, member = b == '\'', member[:0]
			continue
		case b == '\'' && more && declared[i+1] == '\'':
			i++
		case b == '\'':
			members[string(member)], quoted = true, false
		case b == '\\' && more:
			i++
			if b = declared[i]; b == '0' || b == 'n' || b == 'r' {
				b = "\x00\n\r"[strings.IndexByte("0nr", b)]
			}
		}
		member = append(member, b)
	}
	return members
}

// toIdentifier serves MariaDB's uuid, inet4 and inet6, with one spelling for each value.
func toIdentifier(kind batch.Kind, to *catalog.Column) Func {
	if kind != batch.Varchar {
		return nil
	}
	errSpelling := errors.New("it does not spell a value of that type")
	return func(p *Params, c *batch.Column, i int) error {
		if to.Type == "uuid" {
			raw, err := hex.DecodeString(strings.ReplaceAll(c.Text(i), "-", ""))
			if err != nil || len(raw) != 16 {
				return errSpelling
			}
			p.Text(p.keep(hex.AppendEncode(p.spelled, raw)))
			return nil
		}
		address, err := netip.ParseAddr(c.Text(i))
		if err != nil || address.Zone() != "" || address.Is4() != (to.Type == "inet4") {
			return errSpelling
		}
		p.Text(p.keep(address.AppendTo(p.spelled)))
		return nil
	}
}
