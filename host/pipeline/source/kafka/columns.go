package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

const (
	// sampleOffsets is the size of a sample, over all partitions.
	sampleOffsets = 10_000
	// pollInterval is how often an empty topic is asked for its first record.
	pollInterval = 250 * time.Millisecond
)

// sample is what the records at the positions say about the table.
type sample struct {
	parser    *parser
	inference *jsonrow.Inference
	// types are those that the records' own schemas give. One that they disagree about has no Kind.
	types map[string]batch.Type
	// key names the key's columns, once they are known.
	key []string
	// usable says that some record could be read, and firstFailure why the first that could not, failed.
	usable       bool
	firstFailure error
}

func (t *topic) findColumns(ctx context.Context, at positions) error {
	var earlier, target batch.Schema
	var known []batch.Field
	if t.env.Earlier != nil {
		earlier = *t.env.Earlier
	}
	s := &sample{parser: newParser(t.format), types: map[string]batch.Type{}}
	if s.key = t.env.Sink.Key; len(s.key) == 0 {
		s.key = keyNames(&earlier)
	}
	if !t.options.Declared || t.format != plain && len(s.key) == 0 {
		described, err := t.env.Sink.Describe(ctx)
		if err != nil {
			return err
		} else if described != nil {
			target = *described
		}
		known = knownColumns(earlier.Columns, target.Columns)
		s.inference = jsonrow.NewInference(known)
		if err := t.takeSample(ctx, at, s, len(earlier.Columns) == 0); err != nil {
			return err
		} else if !s.usable && len(earlier.Columns) == 0 {
			return s.firstFailure
		}
	}
	if len(s.key) == 0 {
		s.key = keyNames(&target)
	}
	return t.settle(s, len(earlier.Columns), len(known))
}

// settle sets the schema. Of the sample's columns, so many are earlier ones, and so many were known.
func (t *topic) settle(s *sample, earlier, known int) (err error) {
	schema := &batch.Schema{Columns: t.declared}
	if !t.options.Declared {
		schema.Columns = s.columns(earlier, known, t.format != plain)
	}
	if t.format != plain {
		if schema.Key, err = t.keyOf(schema.Columns, s.key); err != nil {
			return err
		}
	}
	if len(schema.Columns) == 0 {
		return abi.Errorf(abi.BadData, "topic %q: its first records have no fields; declare the source's columns", t.topic)
	} else if err := schema.Validate(); err != nil {
		return abi.Errorf(abi.BadData, "topic %q: %w", t.topic, err)
	}
	t.schema = schema
	return nil
}

func keyNames(schema *batch.Schema) (names []string) {
	for _, k := range schema.Key {
		names = append(names, schema.Columns[k].Name)
	}
	return names
}

// knownColumns returns the earlier columns and then the target's others. The target's types win, so that
// changing one there mends a column that was inferred too narrow.
func knownColumns(earlier, target []batch.Field) []batch.Field {
	known := slices.Clone(earlier)
	for _, column := range target {
		i := columnNamed(earlier, column.Name)
		if i >= 0 && columnNamed(target, earlier[i].Name) == columnNamed(target, column.Name) {
			known[i].Type = column.Type
		} else {
			known = append(known, column)
		}
	}
	return known
}

// columnNamed matches as a field is matched. It returns -1 if no one column fits.
func columnNamed(columns []batch.Field, name string) int {
	if i := slices.IndexFunc(columns, func(c batch.Field) bool { return c.Name == name }); i >= 0 {
		return i
	}
	alike := func(c batch.Field) bool { return jsonrow.Fold(c.Name) == jsonrow.Fold(name) }
	if i := slices.IndexFunc(columns, alike); i >= 0 && !slices.ContainsFunc(columns[i+1:], alike) {
		return i
	}
	return -1
}

// takeSample reads the next records of every partition, so that the one which asked for new columns is
// among them. If a record is needed, it reads on, or waits, until there is one.
func (t *topic) takeSample(ctx context.Context, at positions, s *sample, needed bool) error {
	for {
		ends, left := map[int32]int64{}, false
		err := t.withLayout(ctx, func(l layout) (err error) {
			stable := t.ends
			if l.id != t.opened.id {
				return t.recreated(l, at)
			} else if !t.bounded {
				stable, err = t.offsets(ctx, l, l.partitions(), latest, committed)
			}
			for partition, end := range stable {
				at[partition] = at.of(partition, t.opened.identity())
				ends[partition] = min(end, at[partition].Offset+sampleOffsets/int64(len(stable))+1)
				left = left || at[partition].Offset < end
			}
			return err
		})
		if err == nil && left {
			err = t.consume(ctx, at, ends, func(records []*kgo.Record, _ positions) error {
				for _, record := range records {
					if err := s.add(record); err != nil && s.firstFailure == nil {
						s.firstFailure = abi.Errorf(abi.BadData, "no record to learn the columns from; correct the source's format, or declare its columns: %w", t.misfit(record, err))
					}
				}
				return nil
			})
		}
		if t.sampled = at; err != nil || !needed || s.usable || s.firstFailure != nil || !left && (t.bounded || t.env.Check) {
			return err
		} else if !left {
			t.env.Empty()
			if err := quota.Wait(ctx, pollInterval); err != nil {
				return err
			}
		}
	}
}

func (s *sample) add(record *kgo.Record) error {
	c, err := s.parser.parse(record)
	if err != nil || c.action == truncate {
		return err
	}
	if len(s.key) == 0 && !c.bareKey {
		for _, member := range c.key {
			s.key = append(s.key, string(member.Name))
		}
	}
	if c.action == write || c.action == update {
		if err := s.inference.AddMembers(c.row); err != nil {
			return err
		}
		s.learnTypes(c.shape)
	}
	// A key's fields count only where the row lacks them, since keys are often written as strings.
	for _, member := range c.key {
		if !c.bareKey && columnFor(s.key, member.Name) && memberNamed(c.row, string(member.Name)) == nil {
			if c.action != write && c.action != update {
				member.Value = nil
			}
			if err := s.inference.AddMembers([]jsonrow.Member{member}); err != nil {
				return err
			}
		}
	}
	s.learnTypes(c.keyShape)
	s.usable = true
	return nil
}

func columnFor(key []string, field []byte) bool {
	return slices.ContainsFunc(key, func(name string) bool { return jsonrow.Fold(name) == jsonrow.Fold(string(field)) })
}

func (s *sample) learnTypes(of *shape) {
	if of == nil {
		return
	}
	for _, field := range of.Fields {
		t := field.columnType()
		if before, ok := s.types[field.Field]; ok && before.String() != t.String() {
			t = batch.Type{}
		}
		s.types[field.Field] = t
	}
}

// columns leaves out those of the target that no record had, so that their defaults apply.
func (s *sample) columns(earlier, known int, keyed bool) (columns []batch.Field) {
	all, seen := s.inference.Columns()
	for _, name := range s.key {
		if i := columnNamed(all, name); i >= 0 && keyed {
			seen[i] = true
		} else if keyed && len(s.key) == 1 && s.parser.metBareKey {
			all, seen = append(all, batch.Col(name, batch.Varchar)), append(seen, true)
		}
	}
	// A column that is spelled like a wanted one must stay, or its field would later be taken for the other's.
	wanted := map[string]bool{}
	for i, column := range all {
		if i < earlier || seen[i] {
			wanted[jsonrow.Fold(column.Name)] = true
		}
	}
	for i, column := range all {
		if typed := s.types[column.Name]; i >= known && typed.Kind != 0 {
			column.Type = typed
		}
		if wanted[jsonrow.Fold(column.Name)] {
			columns = append(columns, column)
		}
	}
	return columns
}

func (t *topic) keyOf(columns []batch.Field, names []string) (key []int, err error) {
	if len(names) == 0 {
		return nil, abi.Errorf(abi.InvalidConfig, "topic %q: format %s needs a key, and the records' keys have no fields that name one; set the sink's primary_key", t.topic, t.format)
	}
	for _, name := range names {
		i := columnNamed(columns, name)
		if i < 0 {
			return nil, abi.Errorf(abi.InvalidConfig, "topic %q: the key has the column %.100q, which is not among %.300s; correct the sink's primary_key or the source's columns", t.topic, name, fmt.Sprint(columns))
		}
		key = append(key, i)
	}
	return key, nil
}
