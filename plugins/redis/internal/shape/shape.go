// Package shape turns rows into the commands for a Redis type.
package shape

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/template"
	"github.com/sinkhost/sinkhost/sdk"
)

// Shape is what one sink's rows become.
type Shape struct {
	config  Config
	schema  *batch.Schema
	cluster bool

	// name is that of the key, stream or channel, unless keyJSON is. value is nil if rowJSON is, or if there is none.
	name         template.Key
	value, field *template.Template
	// member, longitude and latitude are for geospatial, and fields are a hash's, with the current row's values.
	member              template.Key
	longitude, latitude int
	fields, values      [][]byte

	// The host encodes each run into those of these that are not nil.
	rowJSON, texts *sdk.Records
	// keyJSON has one for the whole key, or one for each of its columns if a number in it may need respelling.
	keyJSON []*sdk.Records
	// records lists all of them.
	records []*sdk.Records
	// textAt has the place in texts of each column that is there.
	textAt []int
	lossy  *jsonstyle.Check

	run
}

// New checks the properties against the sink's columns.
func New(sink *abi.Sink, config Config, cluster bool) (*Shape, error) {
	s := &Shape{config: config, schema: &sink.Schema, cluster: cluster}
	err := config.check(sink)
	if err == nil {
		err = s.parseName()
	}
	if err == nil {
		err = s.parseValue()
	}
	if err == nil {
		err = s.openRecords()
	}
	if err != nil {
		return nil, errors.Join(abi.Errorf(abi.InvalidConfig, "%w", err), s.Close())
	}
	return s, nil
}

func (s *Shape) parseName() (err error) {
	var name *template.Template
	switch c := &s.config; {
	case c.logs():
		name, err = c.logName(s.schema)
	case c.Type == geoType:
		var member int
		if member, err = s.parseGeo(); err == nil {
			name, err = c.keyName(s.schema, member)
		}
	default:
		name, err = c.keyName(s.schema)
	}
	if name == nil {
		return err
	}
	if s.name, err = name.AsKey(s.schema); err != nil {
		return fmt.Errorf(`property "key_format": %w`, err)
	}
	return nil
}

func (s *Shape) parseValue() (err error) {
	c := &s.config
	if c.Type == hashType {
		for _, column := range s.schema.Columns {
			s.fields, s.values = append(s.fields, []byte(column.Name)), append(s.values, nil)
		}
	}
	if c.Type == streamType {
		s.field, err = parse(s.schema, "key_format", cmp.Or(c.KeyFormat, "data"))
	}
	if c.ValueFormat != "" && err == nil {
		s.value, err = parse(s.schema, "value_format", c.ValueFormat)
	}
	return err
}

func (s *Shape) openRecords() (err error) {
	c := &s.config
	style := c.Over(jsonstyle.Message(c.Format != ""))
	var inText, inJSON []int
	for _, t := range []*template.Template{s.name.Template, s.member.Template, s.value, s.field} {
		if t != nil {
			inText = append(inText, t.Columns()...)
		}
	}
	all := make([]int, len(s.schema.Columns))
	for column := range all {
		all[column] = column
	}
	open := func(records **sdk.Records, options encode.Options, columns []int) {
		if options.Columns = columns; err == nil && len(columns) > 0 {
			if *records, err = sdk.NewRecords(s.schema, options); err == nil {
				s.records = append(s.records, *records)
			}
		}
	}
	if s.name.Template == nil {
		inJSON = s.schema.Key
		parts := [][]int{inJSON}
		if slices.ContainsFunc(inJSON, func(column int) bool { return numbers.HasSpellings(s.schema.Columns[column].Kind) }) {
			parts = slices.Collect(slices.Chunk(inJSON, 1))
		}
		s.keyJSON = make([]*sdk.Records, len(parts))
		for i, columns := range parts {
			open(&s.keyJSON[i], style, columns)
		}
	}
	switch {
	case c.Type == hashType:
		inText = all
	case c.Type == geoType:
		inText = append(inText, s.longitude, s.latitude)
	case s.value == nil:
		inJSON, style.OpField = all, c.OpField
		open(&s.rowJSON, style, all)
	}
	slices.Sort(inText)
	inText, s.textAt = slices.Compact(inText), make([]int, len(all))
	for at, column := range inText {
		s.textAt[column] = at
	}
	open(&s.texts, encode.Options{Format: "text"}, inText)
	s.lossy = jsonstyle.NewCheck(s.asJSON(inJSON), style)
	return err
}

// asJSON returns the schema as far as JSON's losses matter: only the given columns keep their types, and
// there is a key only if that is JSON too.
func (s *Shape) asJSON(columns []int) *batch.Schema {
	schema := &batch.Schema{Columns: make([]batch.Field, len(s.schema.Columns))}
	for _, column := range columns {
		schema.Columns[column] = s.schema.Columns[column]
	}
	if s.keyJSON != nil {
		schema.Key = s.schema.Key
	}
	return schema
}

// Follow refuses an alteration after which the stored rows would be wrong, and would stay so.
func (s *Shape) Follow(change *abi.Alteration) error {
	wholeRows := s.config.Type == hashType || s.config.Type == stringType && s.value == nil
	switch {
	case wholeRows && len(change.Defaults) > 0:
		return abi.Errorf(abi.TargetMismatch, "cannot follow the source's %s: the rows that Redis has would lack the default", change)
	case s.config.Type == hashType && len(change.Drop) > 0:
		return abi.Errorf(abi.TargetMismatch, "cannot follow the source's %s: the hashes would keep the field", change)
	}
	return nil
}

// Changelog reports whether every change is written as it is.
func (s *Shape) Changelog() bool { return s.config.logs() }

// Close frees the host's encoders.
func (s *Shape) Close() (err error) {
	for _, records := range s.records {
		err = errors.Join(err, records.Close())
	}
	return err
}
