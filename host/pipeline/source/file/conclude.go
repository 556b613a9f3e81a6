package file

import (
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// conclude turns the findings into columns.
func (v *surveyor) conclude() *table {
	fields, _ := v.json.Columns()
	for _, field := range fields {
		i, _ := strconv.Atoi(field.Name)
		v.findings[i].kind = field.Kind
	}
	t := &table{expectation: v.expectation, Index: v.index.With(nil), files: v.files}
	for i, field := range v.index.Fields {
		guessed := false
		if v.origin == inferred {
			field.Type, guessed = v.typeOf(field, v.findings[i])
		} else if v.origin == fromTarget && !v.findings[i].present && !v.stays(field.Name) {
			continue
		}
		if v.firstOf[false] != "" && textvalue.For(field.Type) == nil || field.Kind == batch.Serial || field.Kind == batch.Int256 {
			field.Type = batch.Type{Kind: batch.Varchar}
		}
		t.Add(field)
		t.guessed = append(t.guessed, guessed)
	}
	t.schema = batch.Schema{Columns: t.Fields}
	return t
}

// stays keeps the last columns while there are no rows to say otherwise.
func (v *surveyor) stays(name string) bool {
	return len(v.firstOf) == 0 && v.s.env.Earlier != nil && v.s.env.Earlier.Index(name) >= 0
}

// typeOf returns the type of an inferred column, whose field has the earlier one, if any.
func (v *surveyor) typeOf(field batch.Field, f finding) (_ batch.Type, guessed bool) {
	var atTarget batch.Type
	if i := v.target.Find(field.Name); i >= 0 {
		if atTarget = v.target.Fields[i].Type; field.Kind == 0 {
			return atTarget, false
		}
	}
	kind := cell.Join(field.Kind, f.kind)
	switch {
	case kind == 0:
		kind = batch.Varchar
	case v.firstOf[true] == "":
		kind = cell.Join(kind, f.unsure)
	case kind == batch.Varchar && field.Kind != 0 && field.Kind != batch.Varchar && atTarget.Kind != batch.Varchar:
		kind = batch.JSONB // it keeps 1 and "1" apart
	}
	if kind == field.Kind || atTarget.Kind != 0 && atTarget.Kind != kind && atTarget.Kind != batch.Varchar {
		return field.Type, true // the rows that do not fit are refused
	} else if kind == batch.Varchar && f.note != "" {
		v.s.warn("a column is taken as text", "column", field.Name, "because", f.note)
	}
	return batch.Type{Kind: kind}, true
}
