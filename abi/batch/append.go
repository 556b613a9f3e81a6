package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Append adds a row of Go values, one for each column. It takes the types that Column.Value
// returns; also any integer type or a float64 where the value fits, any slice for a nested kind,
// and pointers. A Date or Timestamp takes the wall clock of its time.Time. After an error the
// builder is as it was.
func (b *Builder) Append(op Op, values ...any) error {
	if op < Insert || op > UpdateDelete {
		return fmt.Errorf("unknown op %d", op)
	}
	if len(values) != len(b.batch.columns) {
		return fmt.Errorf("%d values for %d columns", len(values), len(b.batch.columns))
	}
	for i, v := range values {
		if err := b.Column(i).appendValue(v); err != nil {
			b.Truncate(b.Len())
			return fmt.Errorf("column %q: %w", b.batch.columns[i].field.Name, err)
		}
	}
	b.AppendOp(op)
	return nil
}

func (c *ColumnBuilder) appendValue(value any) error {
	v := reflect.ValueOf(value)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		c.AppendNull()
		return nil
	}
	kind := c.field.Kind
	switch x := value.(type) {
	case *big.Int:
		if kind == Int256 {
			return c.appendBig(x)
		}
	case time.Time:
		return c.appendTime(x)
	case time.Duration:
		return c.appendTimeOfDay(x)
	case Duration:
		if kind == Interval {
			c.AppendInterval(x)
			return nil
		}
	}
	switch {
	case v.Kind() == reflect.Pointer:
		return c.appendValue(v.Elem().Interface())
	case v.Kind() == reflect.Bool && kind == Boolean:
		c.AppendBool(v.Bool())
		return nil
	case v.CanInt():
		return c.appendInt(v.Int())
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return c.appendInt(int64(v.Uint()))
	case v.CanUint() && kind == Int256:
		return c.appendBig(new(big.Int).SetUint64(v.Uint()))
	case v.CanUint() && kind == Decimal:
		return c.appendChecked(fmt.Sprint(v.Uint()))
	case v.CanFloat():
		return c.appendFloat(v.Float())
	case v.Kind() == reflect.String && kind.hasBytes():
		return c.appendChecked(v.String())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 && kind.hasBytes():
		return c.appendChecked(string(v.Bytes()))
	case v.Kind() == reflect.Slice && (kind == Struct || kind.hasElements()):
		return c.appendNested(v)
	}
	return c.mismatch(value)
}

func (c *ColumnBuilder) mismatch(v any) error {
	return fmt.Errorf("the %T %.40v does not fit type %s", v, fmt.Sprint(v), c.field.Type)
}

func (c *ColumnBuilder) appendInt(v int64) error {
	switch kind := c.field.Kind; {
	case kind == Int16 && int64(int16(v)) == v:
		c.AppendInt16(int16(v))
	case kind == Int32 && int64(int32(v)) == v:
		c.AppendInt32(int32(v))
	case kind == Int64 || kind == Serial:
		c.AppendInt64(v)
	case kind == Decimal:
		c.AppendText(fmt.Sprint(v))
	case kind == Int256:
		return c.appendBig(big.NewInt(v))
	case kind == Float32 && -1<<24 <= v && v <= 1<<24, kind == Float64 && -1<<53 <= v && v <= 1<<53:
		return c.appendFloat(float64(v))
	default:
		return c.mismatch(v)
	}
	return nil
}

func (c *ColumnBuilder) appendFloat(v float64) error {
	switch {
	case c.field.Kind == Float64:
		c.AppendFloat64(v)
	case c.field.Kind == Float32 && math.IsInf(v, 0) == math.IsInf(float64(float32(v)), 0):
		c.AppendFloat32(float32(v))
	default:
		return c.mismatch(v)
	}
	return nil
}

func (c *ColumnBuilder) appendBig(v *big.Int) error {
	var bits [32]byte
	new(big.Int).Mod(v, twoTo256()).FillBytes(bits[:])
	slices.Reverse(bits[:])
	if bigFromInt256(bits).Cmp(v) != 0 {
		return c.mismatch(v)
	}
	copy(c.Extend(1), bits[:])
	return nil
}

func (c *ColumnBuilder) appendTime(t time.Time) error {
	_, zone := t.Zone()
	wall := t.Unix() + int64(zone)
	days := (wall - (wall%86400+86400)%86400) / 86400
	switch kind := c.field.Kind; {
	case kind == Date && int64(int32(days)) == days:
		c.AppendInt32(int32(days))
	case kind == Timestamp:
		c.AppendTimestamp(wall, uint32(t.Nanosecond()))
	case kind == Timestamptz && time.UnixMicro(t.UnixMicro()).Unix() == t.Unix():
		c.AppendInt64(t.UnixMicro())
	default:
		return c.mismatch(t)
	}
	return nil
}

func (c *ColumnBuilder) appendTimeOfDay(d time.Duration) error {
	switch {
	case c.field.Kind == Time && d >= 0 && d < 24*time.Hour:
		c.AppendInt64(int64(d))
	case c.field.Kind == Interval:
		c.AppendInterval(Duration{Micros: d.Microseconds()})
	default:
		return c.mismatch(d)
	}
	return nil
}

func (c *ColumnBuilder) appendChecked(v string) error {
	switch kind := c.field.Kind; {
	case (kind == Varchar || kind == JSONB) && !utf8.ValidString(v):
		return errors.New("the text is not valid UTF-8")
	case kind == JSONB && !json.Valid([]byte(v)):
		return fmt.Errorf("%.40q is not valid JSON", v)
	case kind == Decimal && !isDecimal(v):
		return fmt.Errorf("%.40q is not a decimal such as -1.50, NaN or Infinity", v)
	}
	c.AppendText(v)
	return nil
}

func isDecimal(v string) bool {
	digits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	unsigned := strings.TrimPrefix(v, "-")
	whole, fraction, point := strings.Cut(unsigned, ".")
	return v == "NaN" || unsigned == "Infinity" ||
		digits(whole) && (whole == "0" || whole[0] != '0') && (!point || digits(fraction))
}

func (c *ColumnBuilder) appendNested(v reflect.Value) error {
	kind, n := c.field.Kind, v.Len()
	if kind == Struct && n != len(c.children) || kind == Vector && n != c.field.Dimension {
		return fmt.Errorf("%d values do not make a %s", n, c.field.Type)
	}
	for i := range n {
		child := c.Child(0)
		if kind == Struct {
			child = c.Child(i)
		}
		if err := child.appendValue(v.Index(i).Interface()); err != nil {
			return err
		}
		added, slot := (*Column)(child), child.n-1
		if kind == Vector && added.IsNull(slot) {
			return errors.New("a vector cannot hold NULL")
		}
		if kind == Map && added.Child(0).IsNull(slot) {
			return errors.New("a map key cannot be NULL")
		}
	}
	if kind == Struct {
		c.Extend(1)
	} else {
		c.AppendElements(n)
	}
	return nil
}
