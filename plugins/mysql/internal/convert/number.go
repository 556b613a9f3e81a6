package convert

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
)

var (
	errNotNumber = errors.New("it is not a finite number")
	errFraction  = errors.New("it is not a whole number")
)

// number is a decimal without zeros at its outer ends. Zero is not negative.
type number struct {
	negative        bool
	whole, fraction string
}

// maxExponent covers every float, and bounds the zeros that a short text can ask for.
const maxExponent = 400

func parseNumber(text string) (n number, err error) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	n.whole, text = leadingDigits(text)
	if text != "" && text[0] == '.' {
		n.fraction, text = leadingDigits(text[1:])
	}
	if n.whole == "" && n.fraction == "" {
		return n, errNotNumber
	}
	if text != "" {
		exponent, err := strconv.Atoi(text[1:])
		if err != nil || text[0] != 'e' && text[0] != 'E' {
			return n, errNotNumber
		} else if exponent < -maxExponent || exponent > maxExponent {
			return n, errRange
		}
		digits := strings.Repeat("0", max(-exponent, 0)) + n.whole + n.fraction + strings.Repeat("0", max(exponent, 0))
		point := len(n.whole) + max(exponent, 0)
		n.whole, n.fraction = digits[:point], digits[point:]
	}
	return n.trimmed(), nil
}

func leadingDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func (n number) trimmed() number {
	for n.whole != "" && n.whole[0] == '0' {
		n.whole = n.whole[1:]
	}
	for n.fraction != "" && n.fraction[len(n.fraction)-1] == '0' {
		n.fraction = n.fraction[:len(n.fraction)-1]
	}
	n.negative = n.negative && (n.whole != "" || n.fraction != "")
	return n
}

// rounded keeps scale of the fraction's digits, which must be fewer than it has. Halves go away from zero.
func (n number) rounded(scale int) number {
	digits := []byte("0" + n.whole + n.fraction[:scale])
	for i, carry := len(digits)-1, n.fraction[scale] >= '5'; carry; i-- {
		if carry = digits[i] == '9'; carry {
			digits[i] = '0'
		} else {
			digits[i]++
		}
	}
	point := len(digits) - scale
	return number{n.negative, string(digits[:point]), string(digits[point:])}.trimmed()
}

func (n number) appendTo(dst []byte) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, n.whole...); n.whole == "" {
		dst = append(dst, '0')
	}
	if n.fraction != "" {
		dst = append(append(dst, '.'), n.fraction...)
	}
	return dst
}

// integerOf is numbers.Integer, except that a boolean counts too.
func integerOf(kind batch.Kind) func(c *batch.Column, i int) int64 {
	if kind != batch.Boolean {
		return numbers.Integer(kind)
	}
	return func(c *batch.Column, i int) int64 {
		if c.Bool(i) {
			return 1
		}
		return 0
	}
}

// fromNumber returns a conversion that passes any kind of number, or text that spells one, to add.
func fromNumber(kind batch.Kind, add func(p *Params, n number) error) Func {
	spell := plainText
	switch integer := integerOf(kind); {
	case integer != nil:
		spell = func(p *Params, c *batch.Column, i int) string {
			return p.keep(strconv.AppendInt(p.spelled, integer(c, i), 10))
		}
	case kind != batch.Float32 && kind != batch.Float64 && kind != batch.Decimal && kind != batch.Int256 && kind != batch.Varchar:
		return nil
	}
	return func(p *Params, c *batch.Column, i int) error {
		n, err := parseNumber(spell(p, c, i))
		if err != nil {
			return err
		}
		return add(p, n)
	}
}

func unsigned(c *catalog.Column) bool { return strings.Contains(c.Declared, "unsigned") }

func toInteger(kind batch.Kind, to *catalog.Column) Func {
	bits := map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64, "bit": to.Precision}[to.Type]
	low, high := int64(0), uint64(math.MaxUint64)>>(64-bits)
	if to.Type == "year" { // which would take 70 for 1970
		low, high = 1901, 2155
	} else if to.Type != "bit" && !unsigned(to) {
		low, high = -1<<(bits-1), high>>1
	}
	add := func(p *Params, v int64) error {
		if v < low || v > 0 && uint64(v) > high {
			return errRange
		}
		p.int(v)
		return nil
	}
	if integer := integerOf(kind); integer != nil {
		return func(p *Params, c *batch.Column, i int) error { return add(p, integer(c, i)) }
	}
	addDigits := func(p *Params, text string) error {
		if v, err := strconv.ParseInt(text, 10, 64); err == nil {
			return add(p, v)
		}
		v, err := strconv.ParseUint(text, 10, 64)
		if err != nil || v > high {
			return errRange
		}
		p.uint(v)
		return nil
	}
	if kind == batch.Float32 || kind == batch.Float64 { // whose shortest text may end in made-up zeros
		return func(p *Params, c *batch.Column, i int) error {
			v := floatOf(c, i)
			if v != math.Trunc(v) {
				return errFraction
			}
			return addDigits(p, p.keep(strconv.AppendFloat(p.spelled, v, 'f', 0, 64)))
		}
	}
	return fromNumber(kind, func(p *Params, n number) error {
		if n.fraction != "" {
			return errFraction
		}
		return addDigits(p, p.keep(n.appendTo(p.spelled)))
	})
}

func floatOf(c *batch.Column, i int) float64 {
	if c.Field().Kind == batch.Float32 {
		return float64(c.Float32(i))
	}
	return c.Float64(i)
}

// fitter returns what brings a number to the digits that a column declares.
func fitter(to *catalog.Column, o Options) func(number) (number, error) {
	positive := unsigned(to)
	return func(n number) (number, error) {
		switch {
		case len(n.fraction) <= to.Scale:
		case to.Scale == 0:
			return n, errFraction
		case !o.Round:
			return n, errDigits
		default:
			n = n.rounded(to.Scale)
		}
		if len(n.whole) > to.Precision-to.Scale || n.negative && positive {
			return n, errRange
		}
		return n, nil
	}
}

func toDecimal(kind batch.Kind, to *catalog.Column, o Options) Func {
	fit := fitter(to, o)
	return fromNumber(kind, func(p *Params, n number) error {
		n, err := fit(n)
		if err == nil {
			p.Text(p.keep(n.appendTo(p.spelled)))
		}
		return err
	})
}

func toFloat(kind batch.Kind, to *catalog.Column, o Options) Func {
	bits := 64
	if to.Type == "float" {
		bits = 32
	}
	add := func(p *Params, v float64) error {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return errNotNumber
		}
		if v == 0 { // an index takes -0 for 0
			v = 0
		}
		p.float(v)
		return nil
	}
	if to.Scale < 0 && (kind == batch.Float32 || kind == batch.Float64 && bits == 64) {
		return func(p *Params, c *batch.Column, i int) error { return add(p, floatOf(c, i)) }
	}
	fit := fitter(to, o)
	return fromNumber(kind, func(p *Params, n number) (err error) {
		if to.Scale >= 0 {
			if n, err = fit(n); err != nil {
				return err
			}
		}
		text := p.keep(n.appendTo(p.spelled))
		v, err := strconv.ParseFloat(text, bits)
		if err != nil || v == 0 && n != (number{}) {
			return errRange
		}
		// A number is kept if it reads back, in the shortest form of the float or of a double that equals it.
		same := func(precision, bits int) bool {
			return p.keep(strconv.AppendFloat(p.spelled, v, 'f', precision, bits)) == text
		}
		if !o.Round && !same(-1, bits) && !same(-1, 64) && !same(len(n.fraction), 64) {
			return errDigits
		}
		return add(p, v)
	})
}
