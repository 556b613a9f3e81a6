package operator

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// applyEdits returns a dead letter's row for the sink's present schema. A value that the operator
// left as it was exported is taken from the stored row, so it cannot change on its way through JSON.
func applyEdits(stored batch.Row, edited Letter, schema *batch.Schema) (batch.Op, []any, error) {
	op, err := opNamed(edited.Op, stored.Op())
	if err != nil {
		return 0, nil, err
	}
	var before, after map[string]any
	if len(edited.Row) > 0 && string(edited.Row) != "null" {
		exported, err := rowJSON(stored)
		if err == nil {
			err = errors.Join(decodeExactly(exported, &before), decodeExactly(edited.Row, &after))
		}
		if err != nil {
			return 0, nil, fmt.Errorf("its row is not a JSON object: %w", err)
		}
	}
	was := stored.Batch.Schema()
	for name := range after {
		if schema.Index(name) < 0 {
			return 0, nil, fmt.Errorf("the sink has no column %.100q", name)
		}
	}
	for _, column := range was.Columns {
		if schema.Index(column.Name) < 0 && after == nil {
			return 0, nil, fmt.Errorf("the sink no longer has column %q; feed an export from which it is removed", column.Name)
		}
	}
	values := make([]any, len(schema.Columns))
	for i, column := range schema.Columns {
		value, given := after[column.Name]
		switch position := was.Index(column.Name); {
		case !given && (after != nil || position < 0):
			return 0, nil, fmt.Errorf("its row lacks column %q; give it a value or null", column.Name)
		case position >= 0 && reflect.DeepEqual(value, before[column.Name]):
			values[i] = stored.Batch.Column(position).Value(stored.Index)
		default:
			if values[i], err = fromJSON(value, column.Type); err != nil {
				return 0, nil, fmt.Errorf("column %q: %w", column.Name, err)
			}
		}
	}
	return op, values, nil
}

func opNamed(name string, otherwise batch.Op) (batch.Op, error) {
	if name == "" {
		return otherwise, nil
	}
	for op := batch.Insert; op <= batch.UpdateDelete; op++ {
		if strings.EqualFold(op.String(), name) {
			return op, nil
		}
	}
	return 0, fmt.Errorf("its op %.40q is not Insert, Delete, UpdateInsert or UpdateDelete", name)
}

func decodeExactly(text []byte, into *map[string]any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// fromJSON reads a value in the form in which it is exported, for batch.Builder.Append.
func fromJSON(value any, t batch.Type) (_ any, err error) {
	switch v := value.(type) {
	case json.Number:
		return fromText(string(v), t)
	case string:
		return fromText(v, t)
	case []any:
		if t.Kind != batch.List && t.Kind != batch.Vector {
			return nil, fmt.Errorf("an array is not a %s", t)
		}
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = fromJSON(v[i], t.Fields[0].Type)
		}
		return v, err
	case map[string]any:
		if t.Kind != batch.Struct || len(v) != len(t.Fields) {
			return nil, fmt.Errorf("this object cannot be given for a %s", t)
		}
		fields := make([]any, len(t.Fields))
		for i, field := range t.Fields {
			inner, ok := v[field.Name]
			if !ok {
				return nil, fmt.Errorf("the object lacks field %q", field.Name)
			}
			if fields[i], err = fromJSON(inner, field.Type); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return value, nil
}

func fromText(text string, t batch.Type) (value any, err error) {
	switch t.Kind {
	case batch.Varchar, batch.Decimal, batch.JSONB:
		return text, nil
	case batch.Int16, batch.Int32, batch.Int64:
		value, err = strconv.ParseInt(text, 10, 64)
	case batch.Float32, batch.Float64:
		value, err = strconv.ParseFloat(text, 8*t.Kind.Width())
	case batch.Int256:
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return n, nil
		}
		err = strconv.ErrSyntax
	case batch.Bytea:
		value, err = base64.StdEncoding.DecodeString(text)
	case batch.Date:
		value, err = time.Parse(time.DateOnly, text)
	case batch.Timestamp:
		value, err = time.Parse(time.DateTime, text)
	case batch.Timestamptz:
		value, err = time.Parse(time.RFC3339, text)
	case batch.Time:
		var at time.Time
		at, err = time.Parse(time.DateTime, "1970-01-01 "+text)
		value = time.Duration(at.UnixNano())
	default:
		return nil, fmt.Errorf("a %s can be left as it is or set to null, and not edited", t)
	}
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a %s in the form that the export uses", text, t)
	}
	return value, nil
}
