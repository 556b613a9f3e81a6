package textvalue

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

var kindsByName = map[string]batch.Kind{
	"boolean": batch.Boolean, "bool": batch.Boolean,
	"smallint": batch.Int16, "int2": batch.Int16, "int16": batch.Int16,
	"integer": batch.Int32, "int": batch.Int32, "int4": batch.Int32, "int32": batch.Int32,
	"bigint": batch.Int64, "int8": batch.Int64, "int64": batch.Int64,
	"real": batch.Float32, "float4": batch.Float32, "float32": batch.Float32,
	"double precision": batch.Float64, "double": batch.Float64, "float": batch.Float64, "float8": batch.Float64, "float64": batch.Float64,
	"numeric": batch.Decimal, "decimal": batch.Decimal,
	"text": batch.Varchar, "varchar": batch.Varchar, "character varying": batch.Varchar, "string": batch.Varchar, "uuid": batch.Varchar,
	"bytea": batch.Bytea, "json": batch.JSONB, "jsonb": batch.JSONB,
	"date": batch.Date, "time": batch.Time, "time without time zone": batch.Time,
	"timestamp": batch.Timestamp, "timestamp without time zone": batch.Timestamp,
	"timestamptz": batch.Timestamptz, "timestamp with time zone": batch.Timestamptz,
	"interval": batch.Interval,
}

var modifier = regexp.MustCompile(`\([\d\s,]+\)`)

// TypeNamed returns the type that an SQL name such as "numeric(12,2)" or "int[]" stands for. A length
// or precision has no effect.
func TypeNamed(name string) (t batch.Type, known bool) {
	name = strings.Join(strings.Fields(strings.ToLower(modifier.ReplaceAllString(name, " "))), " ")
	name, list := strings.CutSuffix(name, "[]")
	if t.Kind, known = kindsByName[strings.TrimSpace(name)]; list {
		t = batch.ListOf(t)
	}
	return t, known
}

// declaration is a name, quoted or up to the first space, and a type.
var declaration = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s",:]+)):?\s*((?:[^,()]|\([^()]*\))*)(?:,|$)`)

// Columns reads a list such as `id bigint, "unit price" numeric(12,2), note`. The type defaults to text.
func Columns(list string) (columns []batch.Field, err error) {
	for strings.TrimSpace(list) != "" {
		parts := declaration.FindStringSubmatch(list)
		if parts == nil {
			return nil, fmt.Errorf(`cannot read %.60q; write NAME TYPE, NAME TYPE and so on, with "double quotes" around a name that has spaces`, list)
		}
		column := batch.Col(strings.ReplaceAll(parts[1], `""`, `"`)+parts[2], batch.Varchar)
		if name := strings.TrimSpace(parts[3]); name != "" {
			var known bool
			if column.Type, known = TypeNamed(name); !known {
				return nil, fmt.Errorf(`column %.100q has the unknown type %.60q; the types are boolean, smallint, integer, bigint, real, double, numeric, `+
					`text, bytea, jsonb, date, time, timestamp, timestamptz, interval and TYPE[], and a name that has spaces needs "double quotes"`, column.Name, name)
			}
		}
		columns, list = append(columns, column), list[len(parts[0]):]
	}
	return columns, (&batch.Schema{Columns: columns}).Validate()
}
