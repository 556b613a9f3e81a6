package columns

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// Metrics turns a Parquet file's statistics into those of a manifest, as the table's properties
// write.metadata.metrics.* ask.
type Metrics struct {
	columns map[int]measured
}

type measured struct {
	table.Type
	counts bool
	// width is that of the bounds of text and bytes. Without one, no column has bounds.
	width int
}

// NewMetrics takes a binding to the table's schema.
func NewMetrics(t *table.Metadata, b *Binding) *Metrics {
	const prefix = "write.metadata.metrics."
	m := &Metrics{columns: map[int]measured{}}
	inferred := map[int]bool{}
	for _, f := range t.Schema.Fields[:max(0, min(int64(len(t.Schema.Fields)), t.Number(prefix+"max-inferred-column-defaults", 100)))] {
		inferred[f.ID] = true
	}
	for id, path := range b.Fields {
		mode := cmp.Or(t.Properties[prefix+"column."+path.String()], t.Properties[prefix+"default"])
		if mode = strings.ToLower(mode); mode == "none" || mode == "" && !inferred[path[0].ID] {
			continue
		}
		// Parquet counts an empty list as a NULL, and a reader prunes by no field of one.
		c := measured{Type: path.Field().Type, counts: !path.Repeated(), width: 16}
		// Java orders UUIDs as two signed numbers and other readers as bytes, so any bounds would hide rows or deletes from some.
		if mode == "counts" || !c.counts || c.Kind == table.UUID {
			c.width = 0
		} else if n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mode, "truncate("), ")")); err == nil && n > 0 {
			c.width = n
		} else if mode == "full" {
			c.width = abi.MaxBound
		}
		m.columns[id] = c
	}
	return m
}

// Fill gives the file its statistics.
func (m *Metrics) Fill(file *manifest.File, columns []abi.Statistics) {
	for _, s := range columns {
		c, ok := m.columns[s.ID]
		if !ok {
			continue
		}
		if file.Sizes = append(file.Sizes, manifest.Count{ID: s.ID, N: s.Size}); !c.counts {
			continue
		}
		file.Values = append(file.Values, manifest.Count{ID: s.ID, N: s.Values})
		file.Nulls = append(file.Nulls, manifest.Count{ID: s.ID, N: s.Nulls})
		if c.Kind == table.Float || c.Kind == table.Double {
			file.NaNs = append(file.NaNs, manifest.Count{ID: s.ID, N: s.NaNs})
		}
		if c.width == 0 || s.Lower == nil || s.Upper == nil {
			continue
		}
		if lower := c.bound(s.Lower, false); lower != nil {
			file.Lower = append(file.Lower, manifest.Bound{ID: s.ID, Value: lower})
		}
		if upper := c.bound(s.Upper, true); upper != nil {
			file.Upper = append(file.Upper, manifest.Bound{ID: s.ID, Value: upper})
		}
	}
}

// bound returns nil if there is none.
func (c measured) bound(plain []byte, upper bool) []byte {
	value := slices.Clone(plain)
	switch c.Kind {
	case table.Decimal:
		if c.Precision <= 18 { // it is stored as an integer
			slices.Reverse(value)
		}
		return table.Shortest(value)
	case table.Float, table.Double:
		// Iceberg puts -0 before 0, and Parquet's bounds do not tell them apart.
		if math.Abs(table.Real(value)) == 0 {
			if clear(value); !upper {
				value[len(value)-1] = 0x80
			}
		}
	case table.Fixed:
		if len(value) >= abi.MaxBound {
			return nil
		}
	case table.Binary:
		if width := min(c.width, abi.MaxBound-1); len(value) > width {
			return cutBytes(value[:width], upper)
		}
	case table.String:
		// A value that the encoder has cut loses its last character too, which may be a part of one.
		if runes, width := []rune(string(value)), min(c.width, abi.MaxBound/utf8.UTFMax-1); len(runes) > width {
			return cutText(runes[:width], upper)
		}
	}
	return value
}

// cutBytes returns a bound of all values with that start.
func cutBytes(start []byte, upper bool) []byte {
	if !upper {
		return start
	}
	for i := len(start) - 1; i >= 0; i-- {
		if start[i]++; start[i] != 0 {
			return start[:i+1]
		}
	}
	return nil
}

func cutText(start []rune, upper bool) []byte {
	if !upper {
		return []byte(string(start))
	}
	for i := len(start) - 1; i >= 0; i-- {
		if start[i]++; start[i] == 0xd800 {
			start[i] = 0xe000 // those between are no characters
		}
		if start[i] <= utf8.MaxRune {
			return []byte(string(start[:i+1]))
		}
	}
	return nil
}
