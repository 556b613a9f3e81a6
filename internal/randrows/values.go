package randrows

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// generator makes the values of one column.
type generator struct {
	r     *rand.Rand
	nulls float64 // the share of NULLs
}

func (g generator) nullable(t *batch.Type) any {
	if g.r.Float64() < g.nulls {
		return nil
	}
	return g.value(t)
}

// integer returns a signed integer of so many bits.
func (g generator) integer(bits int) int64 {
	least := int64(-1) << (bits - 1)
	return pick(g.r, 0, -1, least, ^least, g.r.Int64N(100), int64(g.r.Uint64())>>(64-bits))
}

func (g generator) float() float64 {
	return pick(g.r, 0, math.Copysign(0, -1), 1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64,
		math.SmallestNonzeroFloat64, g.r.NormFloat64(), g.r.NormFloat64()*math.Pow10(g.r.IntN(60)-30))
}

// seconds returns a Unix time: around the epoch, in this century, or up to 250,000 years away.
func (g generator) seconds() int64 {
	const year1, year10000 = -62135596800, 253402300800
	return pick(g.r, 0, -1, year1-1, year1, year10000-1, year10000, g.r.Int64N(4e9), g.r.Int64N(16e12)-8e12)
}

func (g generator) nanos() int64 { return pick(g.r, 0, 1, 5e8, 1e9-1, g.r.Int64N(1e6)*1000) }

func (g generator) value(t *batch.Type) any {
	r := g.r
	switch t.Kind {
	case batch.Boolean:
		return r.IntN(2) == 0
	case batch.Int16, batch.Int32, batch.Int64, batch.Serial:
		return g.integer(8 * t.Kind.Width())
	case batch.Float32:
		return float32(g.float())
	case batch.Float64:
		return g.float()
	case batch.Decimal:
		return g.decimal()
	case batch.Varchar:
		return g.text()
	case batch.Bytea:
		return g.bytes(r.IntN(12))
	case batch.Variant:
		return append([]byte{3, 0, 0, 0, 1, 0, 0, 0x0c}, g.bytes(1)...) // an empty dictionary and an int8
	case batch.JSONB:
		return g.json(3)
	case batch.Date, batch.Timestamp, batch.Timestamptz:
		return time.Unix(g.seconds(), g.nanos()).UTC()
	case batch.Time:
		return time.Duration(pick(r, 0, 86399, r.Int64N(86400))*1e9 + g.nanos())
	case batch.Interval:
		return batch.Duration{Months: int32(g.integer(32)), Days: int32(g.integer(32)), Micros: g.integer(64)}
	case batch.Int256:
		limit := new(big.Int).Lsh(big.NewInt(1), 255)
		random := new(big.Int).SetBytes(g.bytes(32))
		return pick(r, big.NewInt(g.integer(64)), random.Sub(random, limit),
			new(big.Int).Neg(limit), new(big.Int).Sub(limit, big.NewInt(1)))
	default:
		return g.nested(t)
	}
}

func (g generator) nested(t *batch.Type) []any {
	values := []any{}
	switch t.Kind {
	case batch.Struct:
		for i := range t.Fields {
			values = append(values, g.nullable(&t.Fields[i].Type))
		}
	case batch.Vector:
		for range t.Dimension {
			values = append(values, g.value(&t.Fields[0].Type))
		}
	case batch.List:
		for range g.r.IntN(4) {
			values = append(values, g.nullable(&t.Fields[0].Type))
		}
	default:
		entry, seen := t.Fields[0].Fields, map[string]bool{}
		for range g.r.IntN(4) {
			if key := g.value(&entry[0].Type); !seen[fmt.Sprint(key)] {
				seen[fmt.Sprint(key)] = true
				values = append(values, []any{key, g.nullable(&entry[1].Type)})
			}
		}
	}
	return values
}

func (g generator) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(g.r.Uint32())
	}
	return b
}

func (g generator) text() string {
	var text strings.Builder
	for range g.r.IntN(5) {
		text.WriteString(pick(g.r, "a", "plain words here", " ", ",", `"`, `\`, `\.`, "\n", "\r", "\t",
			"\x00", "\x1f", "\x7f", "é", "世界", "🌊", "\u2028", "null"))
	}
	return text.String()
}

func (g generator) decimal() string {
	if g.r.IntN(8) == 0 {
		return pick(g.r, "NaN", "Infinity", "-Infinity")
	}
	digits := pick(g.r, "0", "150", "18446744073709551616", "79228162514264337593543950335",
		new(big.Int).SetBytes(g.bytes(1+g.r.IntN(12))).String())
	if scale := pick(g.r, 0, 2, 28, g.r.IntN(29)); scale > 0 {
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	return pick(g.r, "", "-") + digits
}

func (g generator) json(levels int) string {
	var parts []string
	switch shape := g.r.IntN(4); {
	case levels > 0 && shape == 0:
		for range g.r.IntN(4) {
			parts = append(parts, g.json(levels-1))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case levels > 0 && shape == 1:
		for _, key := range []string{`""`, `"\"q\""`, `"a"`, `"ab"`, `"é"`} {
			if g.r.IntN(3) == 0 {
				parts = append(parts, key+": "+g.json(levels-1))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return pick(g.r, "null", "true", "false", `""`, `"a, b: [c]"`, `"\\\n\u0001🌊"`, "1.5", "-0.0", "1e300", "2.5e-7",
		"18446744073709551615", fmt.Sprint(g.integer(pick(g.r, 8, 16, 32, 64))), fmt.Sprint(g.integer(64)))
}
