package encode

import (
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
)

func (s *style) appendJSON(dst []byte, c *batch.Column, i int) []byte {
	if c.IsNull(i) {
		return append(dst, "null"...)
	}
	quoted := true
	switch c.Field().Kind {
	case batch.Int64:
		return strconv.AppendInt(dst, c.Int64(i), 10)
	case batch.Varchar, batch.Decimal:
		return AppendJSONString(dst, c.Text(i))
	case batch.JSONB:
		if s.nestJSONB {
			return appendCompact(dst, c.Bytes(i))
		}
		return AppendJSONString(dst, c.Text(i))
	case batch.List, batch.Vector:
		return s.appendArray(dst, c, i)
	case batch.Struct:
		return s.appendStruct(dst, c, i)
	case batch.Map:
		return s.appendMap(dst, c, i)
	case batch.Boolean, batch.Int16, batch.Int32:
		quoted = false
	case batch.Float32, batch.Float64:
		if quoted = isNonFinite(c, i); quoted && s.nonFiniteNull {
			return append(dst, "null"...)
		}
	case batch.Date:
		quoted = !s.dayNumber
	case batch.Time:
		quoted = !s.timeMilli
	case batch.Timestamp:
		quoted = !s.timestampMilli
	case batch.Timestamptz:
		quoted = s.zoned < zonedMilli
	}
	if quoted {
		return append(s.appendText(append(dst, '"'), c, i), '"')
	}
	return s.appendText(dst, c, i)
}

func (s *style) appendArray(dst []byte, c *batch.Column, i int) []byte {
	dst = append(dst, '[')
	from, to := c.Elements(i)
	for e := from; e < to; e++ {
		if e > from {
			dst = append(dst, ',')
		}
		dst = s.appendJSON(dst, c.Child(0), e)
	}
	return append(dst, ']')
}

func (s *style) appendStruct(dst []byte, c *batch.Column, i int) []byte {
	dst = append(dst, '{')
	for f := range c.Field().Fields {
		if f > 0 {
			dst = append(dst, ',')
		}
		child := c.Child(f)
		dst = append(AppendJSONString(dst, child.Field().Name), ':')
		dst = s.appendJSON(dst, child, i)
	}
	return append(dst, '}')
}

func (s *style) appendMap(dst []byte, c *batch.Column, i int) []byte {
	dst = append(dst, '{')
	keys, values := c.Child(0).Child(0), c.Child(0).Child(1)
	from, to := c.Elements(i)
	for e := from; e < to; e++ {
		if e > from {
			dst = append(dst, ',')
		}
		dst = s.appendJSON(append(s.appendKey(dst, keys, e), ':'), values, e)
	}
	return append(dst, '}')
}

func (s *style) appendKey(dst []byte, keys *batch.Column, i int) []byte {
	switch keys.Field().Kind {
	case batch.Varchar, batch.Decimal, batch.JSONB:
		return AppendJSONString(dst, keys.Text(i))
	case batch.List, batch.Struct, batch.Map, batch.Vector:
		// The key is JSON inside a string, and may hold maps with such keys itself. The escapes \"
		// and \\ would double its backslashes at every level; the \u forms keep one.
		start := len(dst)
		dst = s.appendJSON(dst, keys, i)
		text := dst[start:]
		dst = append(dst, '"')
		for _, b := range text {
			if b == '"' || b == '\\' {
				dst = appendUnicodeEscape(dst, b)
			} else {
				dst = append(dst, b)
			}
		}
		return append(append(dst[:start], dst[start+len(text):]...), '"')
	default:
		return append(s.appendText(append(dst, '"'), keys, i), '"')
	}
}

// escapes holds the letter that follows the backslash, or 0 for a byte that needs no escape.
var escapes = func() (table [256]byte) {
	for b := range ' ' {
		table[b] = 'u'
	}
	table['"'], table['\\'] = '"', '\\'
	table['\b'], table['\f'], table['\n'], table['\r'], table['\t'] = 'b', 'f', 'n', 'r', 't'
	return table
}()

// AppendJSONString appends text, which is UTF-8, as a JSON string. It escapes only what JSON
// requires: quotes, backslashes and control characters.
func AppendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	done := 0
	for i := plainWords(text); i < len(text); i++ {
		letter := escapes[text[i]]
		if letter == 0 {
			continue
		}
		dst = append(dst, text[done:i]...)
		if letter == 'u' {
			dst = appendUnicodeEscape(dst, text[i])
		} else {
			dst = append(dst, '\\', letter)
		}
		done = i + 1
		i += plainWords(text[done:])
	}
	return append(append(dst, text[done:]...), '"')
}

// plainWords returns the length of a prefix that needs no escapes, looking at 8 bytes at a time.
func plainWords(text string) int {
	const each = 0x0101010101010101
	s := text
	for ; len(s) >= 8; s = s[8:] {
		w := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// A subtraction sets the top bit of an ASCII byte that is below a space or, after the XOR, 0.
		if ((w-each*' ')|((w^each*'"')-each)|((w^each*'\\')-each))&^w&(each*0x80) != 0 {
			break
		}
	}
	return len(text) - len(s)
}

func appendUnicodeEscape(dst []byte, b byte) []byte {
	return append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
}

// appendCompact appends JSON text without the white space between its tokens. Even if the text is
// not valid, the result has no control characters.
func appendCompact(dst, text []byte) []byte {
	inString, escaped := false, false
	for _, b := range text {
		if b < ' ' || b == ' ' && !inString {
			continue
		}
		dst = append(dst, b)
		if b == '"' && !escaped {
			inString = !inString
		}
		escaped = b == '\\' && !escaped
	}
	return dst
}
