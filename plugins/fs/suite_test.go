package main

import (
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func target(t *testing.T) suite.Target {
	readers.Need(t)
	granted := t.TempDir()
	return suite.Target{
		Connector: rig.FS, Dir: granted, Gradual: true,
		Awkward: "a {b} \"ü\"*?[x]\\ %2F", Types: suite.ParquetTypes(),
		Create: func(t *testing.T, table suite.Table) suite.Place {
			dir := filepath.Join(granted, table.Name)
			return suite.Place{
				Properties: map[string]string{"fs.path": dir, "encode": "parquet"},
				Rows: func() [][]any {
					committed, _ := rig.Files(t, dir)
					return suite.ParquetRows(t, table.Schema, nil, committed)
				},
				Litter: func() []string { return staging(t, dir) },
			}
		},
	}
}

func TestSuite(t *testing.T) { suite.Run(t, target(t)) }

func TestKills(t *testing.T) { suite.Kills(t, target(t)) }
