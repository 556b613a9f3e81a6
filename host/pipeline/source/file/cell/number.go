package cell

import (
	"bytes"
	"strconv"
)

// number is what one reading of a text has found.
type number struct {
	// plain is the number as textvalue reads it.
	plain []byte
	// group is the first byte of what stood between the thousands, or 0.
	group              byte
	fraction, exponent bool
	// lossy says that the spelling may carry a meaning that the number does not: 007, +1, (5), 12E3.
	lossy bool
}

var groupMarks = []string{" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}

func digits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// plainInteger reports whether text is an integer that reads back as written and surely fits 64 bits.
func plainInteger(text []byte) bool {
	if len(text) > 1 && text[0] == '-' && text[1] != '0' {
		text = text[1:]
	}
	return len(text) > 0 && len(text) <= 18 && digits(text) == len(text) && (text[0] != '0' || len(text) == 1)
}

// plainFraction returns how many digits follow the point of a number that reads back as written, or 0.
func plainFraction(text []byte) int {
	if text[0] == '-' && len(text) > 1 && text[1] != '0' {
		text = text[1:]
	}
	whole := digits(text)
	if whole == 0 || whole == len(text) || text[whole] != '.' || text[0] == '0' && whole > 1 || whole+1+digits(text[whole+1:]) != len(text) {
		return 0
	}
	return len(text) - whole - 1
}

// cutSign also knows the ways in which accountants write a negative number.
func cutSign(text []byte) (rest []byte, negative, lossy bool) {
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '-':
		return text[1:], true, false
	case text[0] == '+':
		return text[1:], false, true
	case text[0] == '(' && text[last] == ')':
		return text[1:last], true, true
	case text[last] == '-':
		return text[:last], true, true
	case text[0] == 0xe2:
		rest, negative = bytes.CutPrefix(text, []byte("\u2212"))
		return rest, negative, false
	}
	return text, false, false
}

// groupMark returns the thousands separator at the start of text, if any.
func groupMark(text []byte, point byte) []byte {
	if len(text) < 3 || text[0] == point {
		return nil
	} else if text[0] == '.' || text[0] == ',' {
		return text[:1]
	}
	for _, mark := range groupMarks {
		if bytes.HasPrefix(text, []byte(mark)) {
			return text[:len(mark)]
		}
	}
	return nil
}

// readNumber reads text with point as its decimal separator. The result borrows dst.
func readNumber(dst, text []byte, point byte) (n number, ok bool) {
	text, negative, lossy := cutSign(text)
	if dst = dst[:0]; negative {
		dst = append(dst, '-')
	}
	whole := digits(text)
	padded := whole > 0 && text[0] == '0'
	n.lossy = lossy || whole == 0 || padded && whole > 1
	dst, text = append(dst, text[:whole]...), text[whole:]
	if mark := groupMark(text, point); mark != nil {
		size := 0
		for bytes.HasPrefix(text, mark) {
			text = text[len(mark):]
			// Groups of two before the last are the Indian way: 12,34,567.
			if size = digits(text); size != 3 && (size != 2 || mark[0] != ',') {
				return n, false
			}
			dst, text = append(dst, text[:size]...), text[size:]
		}
		if n.group = mark[0]; size != 3 || whole == 0 || whole > 3 || padded {
			return n, false
		}
	}
	if len(text) > 0 && text[0] == point {
		size := digits(text[1:])
		n.fraction, n.lossy, whole = true, n.lossy || size == 0, whole+size
		dst, text = append(append(dst, '.'), text[1:1+size]...), text[1+size:]
	}
	n.lossy = n.lossy || negative && !bytes.ContainsAny(dst, "123456789")
	if len(text) > 1 && text[0]|0x20 == 'e' && n.group == 0 {
		power, err := strconv.Atoi(string(text[1:]))
		if err != nil {
			return n, false
		}
		n.exponent, n.lossy = true, n.lossy || power > 99 || power < -99 || text[1] != '-' && (text[1] != '+' || !n.fraction)
		dst, text = append(dst, text...), nil
	}
	n.plain = dst
	return n, whole > 0 && len(text) == 0
}

// integer returns the digits of a number whose fraction, if any, is all zeros. An exponent stays, to be
// refused: a spreadsheet that writes a long id as 1.23457E+11 has dropped digits.
func (n number) integer() []byte {
	if whole, fraction, found := bytes.Cut(n.plain, []byte(".")); found && len(bytes.TrimLeft(fraction, "0")) == 0 {
		return whole
	}
	return n.plain
}
