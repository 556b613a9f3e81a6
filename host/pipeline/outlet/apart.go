package outlet

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// CheckApart refuses a target that is also a source, or is shared by two tables, or needs another's rows.
func (t *Target) CheckApart(ctx context.Context, tables []source.Table) error {
	taken, refersTo := map[string]source.Table{}, make([][]string, len(tables))
	for i, table := range tables {
		if table.ID == "" && len(tables) == 1 {
			return nil
		}
		properties, err := t.properties(table, len(tables) > 1)
		if err != nil {
			return err
		}
		described, err := t.describe(ctx, table, len(tables) > 1)
		if err != nil {
			return err
		}
		id := cmp.Or(described.ID, fmt.Sprint(properties))
		if read := slices.IndexFunc(tables, func(other source.Table) bool { return other.ID == id }); read >= 0 && table.Name == "" {
			return abi.Errorf(abi.InvalidConfig, "the sink's target is what the source reads, so rows would go round for ever; name another in the sink")
		} else if read >= 0 {
			return abi.Errorf(abi.InvalidConfig, "the target of table %s is the source's own table %s; name another table or database in the sink", table, tables[read])
		} else if other, shared := taken[id]; shared {
			return abi.Errorf(abi.InvalidConfig, "tables %s and %s would go to the same target; write {schema} too in the sink's properties", other, table)
		}
		taken[id], refersTo[i] = table, described.RefersTo
	}
	for i, table := range tables {
		for _, id := range refersTo[i] {
			if parent, filled := taken[id]; filled && parent.String() != table.String() {
				return abi.Errorf(abi.TargetMismatch, "the target of table %s has a foreign key to that of %s, and each table commits by itself, so valid rows would be refused; "+
					"drop the foreign key, or in Postgres run ALTER ROLE … SET session_replication_role = replica for the sink's role", table, parent)
			}
		}
	}
	return nil
}

// CheckUnread refuses a folder whose files a source's path or glob would find, and load again.
func (t *Target) CheckUnread(pattern string) error {
	for name, value := range t.Properties {
		p, _ := manifest.Find(t.manifest.Properties, name)
		folder, names := manifest.NamesPath(p, value)
		if !names || !manifest.IsFolder(p, value) {
			continue
		}
		file := "0." + strings.ToLower(cmp.Or(t.Properties["encode"], "json"))
		for path := filepath.Join(folder, file); path != filepath.Dir(path); path = filepath.Dir(path) {
			if matches, _ := filepath.Match(pattern, path); matches || filepath.Clean(pattern) == path {
				return abi.Errorf(abi.InvalidConfig, "the source reads %s, where it would find the sink's own files in %s and load them again; choose a folder outside it", pattern, folder)
			} else if strings.ContainsAny(filepath.Base(path)[:1], "._") { // which a source passes over
				break
			}
		}
	}
	return nil
}
