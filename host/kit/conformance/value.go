package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

// oneSpelling are the types whose values the kit can recognize however a target spells them.
var oneSpelling = []batch.Kind{batch.Boolean, batch.Int16, batch.Int32, batch.Int64, batch.Serial, batch.Int256, batch.Float32, batch.Float64, batch.Decimal, batch.Varchar}

// compare returns what is wrong with a sample as it was read back. A spelling that it cannot judge is a doubt.
func (t *trial) compare(s Sample, got any) (fault string) {
	all := randrows.AllTypes()
	rows, err := change.Batch(&batch.Schema{Columns: []batch.Field{all.Columns[all.Index(s.Kind.String())]}}, change.Insert(s.Value))
	t.must(err)
	var want any
	sent := encode.AppendJSON(nil, rows.Batch().Column(0), 0)
	t.must(decodeJSON(sent, &want))
	value := got
	if text, isText := got.(string); isText && s.Kind == batch.JSONB && decodeJSON([]byte(text), &value) != nil {
		value = got
	}
	if same(s.Kind, value, want) {
		return ""
	}
	read, _ := json.Marshal(got) // it came from JSON
	fault = fmt.Sprintf("%s: sent %s, read back %.200s", s.Name, sent, read)
	if got == nil || slices.Contains(oneSpelling, s.Kind) {
		return fault
	}
	t.doubt("%s", fault)
	return ""
}

func same(kind batch.Kind, got, want any) bool {
	if got == nil || want == nil {
		return got == nil && want == nil
	}
	switch want := want.(type) {
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, func(g, w any) bool { return same(kind, g, w) })
	case map[string]any:
		fields, ok := got.(map[string]any)
		return ok && maps.EqualFunc(fields, want, func(g, w any) bool { return same(kind, g, w) })
	}
	g, w := fmt.Sprint(got), fmt.Sprint(want)
	switch {
	case g == w:
		return true
	case kind == batch.Boolean:
		value, err := strconv.ParseBool(g)
		return err == nil && value == want
	case kind == batch.Float32 || kind == batch.Float64:
		bits := 8 * kind.Width()
		a, errA := strconv.ParseFloat(g, bits)
		b, errB := strconv.ParseFloat(w, bits)
		return errA == nil && errB == nil && (a == b || math.IsNaN(a) && math.IsNaN(b))
	}
	_, isNumber := want.(json.Number)
	return (isNumber || kind != batch.Varchar && slices.Contains(oneSpelling, kind)) && sameNumber(g, w)
}

func sameNumber(a, b string) bool {
	if _, exponent, _ := strings.Cut(strings.ToLower(a), "e"); len(exponent) > 4 && !strings.HasPrefix(a, "0x") { // it would take long to expand
		return false
	}
	x, okX := new(big.Rat).SetString(a)
	y, okY := new(big.Rat).SetString(b)
	return okX && okY && x.Cmp(y) == 0
}
