package suite

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/test/readers"
)

// ParquetTypes returns the Types of a target that keeps Parquet in the default layout, as package readers spells it.
func ParquetTypes() map[string]string {
	types := JSONTypes()
	maps.Copy(types, map[string]string{
		"decimal": "-1234.5000000000", "decimal NaN": Refused, "decimal long": Refused,
		"bytea": "00ff275c0a", "variant": "01000000", "serial": "255", "vector": "[1.5 -2]",
		"date far": "12345-06-07", "date infinite": Refused, "time 24:00": Refused, "timestamp infinite": Refused,
		"timestamptz": "2021-04-01 12:34:56.789000Z", "timestamptz micros": "2021-04-01 12:34:56.789012Z", "timestamptz infinite": Refused,
	})
	return types
}

// ParquetRows is Place.Rows for the files of fs and s3, on which pyarrow and DuckDB must agree. With a key,
// they are a changelog, which it applies.
func ParquetRows(t testing.TB, schema batch.Schema, s3 map[string]string, files []string) [][]any {
	t.Helper()
	files = slices.SortedFunc(slices.Values(files), func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
	var contents [][][]any
	readers.Builtin.Call(t, &contents, "arrow_rows_by_file", append([]string{}, files...), s3)
	rows := slices.Concat(contents...)
	if wrong := change.Difference(change.Spell(readers.DuckDB(t, s3, files...)), change.Spell(rows)); wrong != "" {
		t.Fatalf("as DuckDB reads it, and not pyarrow, %s", wrong)
	}
	if len(schema.Key) == 0 {
		return rows
	}
	epochs := map[string]map[string][][]any{}
	for i, file := range files {
		name := strings.Split(path.Base(file), "_")
		epoch, stage := name[0], name[1]
		if epochs[epoch] == nil {
			epochs[epoch] = map[string][][]any{}
		}
		epochs[epoch][stage] = append(epochs[epoch][stage], contents[i]...)
	}
	table := map[string][]any{}
	for _, epoch := range slices.Sorted(maps.Keys(epochs)) {
		written := map[string][]any{}
		for _, changes := range epochs[epoch] {
			for key, row := range netChanges(schema, changes) {
				if delete(table, key); row != nil {
					written[key] = row
				}
			}
		}
		maps.Copy(table, written)
	}
	return slices.Collect(maps.Values(table))
}

// netChanges returns what one writer's epoch leaves under each key that it touches, or nil. A change starts with its op.
func netChanges(schema batch.Schema, changes [][]any) map[string][]any {
	keyOf := func(change []any) (key string) {
		for _, column := range schema.Key {
			key += fmt.Sprintf("%q", fmt.Sprint(change[1+column]))
		}
		return key
	}
	net := map[string][]any{}
	for i, change := range changes {
		key, row := keyOf(change), change[1:]
		switch change[0] {
		case "Insert", "UpdateInsert":
			net[key] = row
		case "UpdateDelete":
			// A row that moves away spares another that has moved in.
			if i+1 < len(changes) && keyOf(changes[i+1]) != key && net[key] != nil && fmt.Sprint(net[key]) != fmt.Sprint(row) {
				continue
			}
			fallthrough
		case "Delete":
			net[key] = nil
		default:
			panic(fmt.Sprint("no op: ", change[0]))
		}
	}
	return net
}
