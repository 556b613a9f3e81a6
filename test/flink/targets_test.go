package flink_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/test/rig"
)

// table returns the DDL of a sink whose name is the table's.
func table(name, columns string, options map[string]string, hosts ...*rig.Host) string {
	var addresses, pairs []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
	}
	all := map[string]string{"sinkhost.name": name, "sinkhost.addresses": strings.Join(addresses, ",")}
	maps.Copy(all, options)
	if connector := all["connector"]; connector != "" {
		all["sinkhost.connector"] = connector
	}
	all["connector"] = "sinkhost"
	for _, option := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, fmt.Sprintf("'%s' = '%s'", option, all[option]))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH (%s)", name, columns, strings.Join(pairs, ", "))
}

func options(pairs ...string) map[string]string { return rig.With(map[string]string{}, pairs...) }

func startHost(t *testing.T, args ...string) *rig.Host {
	return rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Args: args})
}

// folder is an append-only sink of ids into fs.
type folder struct {
	t    *testing.T
	host *rig.Host
}

func (f folder) sql(pairs ...string) []string {
	return []string{table("ids", "id BIGINT", rig.With(options("connector=fs", "fs.path="+f.host.Dir), pairs...), f.host), "INSERT INTO ids SELECT id FROM lanes"}
}

// has waits for the commit, which follows its checkpoint by a moment.
func (f folder) has(ranges ...[2]int) {
	f.t.Helper()
	var want []string
	for _, r := range ranges {
		want = append(want, spelled(`{"id":%d}`, r[0], r[1])...)
	}
	arrives(f.t, func() []string { return rig.Lines(f.t, f.host.Dir) }, want)
}

func (f folder) hasFirst(n int) {
	f.t.Helper()
	f.has([2]int{0, n})
}

func spelled(format string, from, to int) (lines []string) {
	for id := from; id < to; id++ {
		lines = append(lines, fmt.Sprintf(format, id))
	}
	return lines
}

func arrives(t *testing.T, read func() []string, want []string) {
	t.Helper()
	var got []string
	defer func() {
		if wrong := change.Difference(got, want); wrong != "" {
			t.Error(wrong)
			t.FailNow()
		}
	}()
	rig.Eventually(t, "the rows have arrived", func() bool { got = read(); return len(got) >= len(want) })
}
