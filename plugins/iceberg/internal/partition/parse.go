package partition

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

const namePattern = `("(?:[^"]|"")+"|[^",()]*[^",()\s])`

// item matches `column`, `transform(column)` or `transform(n, column)`, and what parts it from the next.
var item = regexp.MustCompile(`^\s*(?:(\w+)\s*\(\s*(?:0*(\d+)\s*,\s*)?` + namePattern + `\s*\)|` + namePattern + `)\s*(,|$)`)

// Parse reads a list such as `region, day(at), bucket(16, id)` as the first spec of a table.
func Parse(text string, schema *table.Schema) (table.Spec, error) {
	spec, paths := table.Spec{Fields: []table.SpecField{}}, schema.Paths()
	for more := strings.TrimSpace(text) != ""; more; {
		parts := item.FindStringSubmatch(text)
		if parts == nil {
			return spec, fmt.Errorf("expected COLUMN, TRANSFORM(COLUMN) or TRANSFORM(N, COLUMN) at %q", text)
		}
		text, more = text[len(parts[0]):], parts[5] != ""
		f, err := newField(strings.ToLower(parts[1]), parts[2], parts[3]+parts[4], paths)
		if err != nil {
			return spec, err
		}
		for _, other := range spec.Fields {
			if other.Name == f.Name || other.Source == f.Source && isCalendar(other.Transform) && isCalendar(f.Transform) {
				return spec, fmt.Errorf("%s of column %q adds nothing to its %s", f.Transform, paths[f.Source], other.Transform)
			}
		}
		f.ID = table.FirstPartitionID + len(spec.Fields)
		spec.Fields = append(spec.Fields, f)
	}
	return spec, nil
}

func isCalendar(transform string) bool {
	return slices.Contains([]string{"year", "month", "day", "hour"}, transform)
}

func newField(verb, size, column string, paths map[int]table.Path) (table.SpecField, error) {
	if strings.HasPrefix(column, `"`) {
		column = strings.ReplaceAll(column[1:len(column)-1], `""`, `"`)
	}
	source := find(paths, column)
	if source == nil {
		return table.SpecField{}, fmt.Errorf("there is no column %q", column)
	}
	f := table.SpecField{Name: column, Transform: verb, Source: source.Field().ID}
	if verb == "" {
		f.Transform = "identity"
	} else if size != "" {
		f.Transform += "[" + size + "]"
	}
	if _, err := newTransform(f.Transform, source.Field().Type); err != nil {
		return f, fmt.Errorf("column %q: %w; there are identity, year, month, day, hour, bucket(N, COLUMN) and truncate(N, COLUMN)", column, err)
	}
	// Only an identity may have the name of a column.
	if f.Transform != "identity" {
		for f.Name += "_" + strings.Replace(verb, "truncate", "trunc", 1); find(paths, f.Name) != nil; {
			f.Name += "_"
		}
	}
	return f, nil
}

// find prefers a column with a dot in its name to a field of a struct.
func find(paths map[int]table.Path, name string) (found table.Path) {
	for _, path := range paths {
		if path.String() == name && !path.Repeated() && (found == nil || len(path) < len(found)) {
			found = path
		}
	}
	return found
}
