package main

import (
	"testing"

	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/suite"
)

func target(t *testing.T) suite.Target {
	readers.Need(t)
	server := shared.Get(t)
	return suite.Target{
		Connector: "plugins/s3", Factory: connector{}, Addresses: server.Addresses(), Gradual: true,
		Awkward: "a {b} \"ü\"*?[x]+&=#%2F", Types: suite.ParquetTypes(), Logins: server.Logins(), Crash: server.Crash, Start: server.Start,
		Create: func(t *testing.T, table suite.Table) suite.Place {
			p := newPlace(t, table.Name)
			return suite.Place{
				Properties: p.properties("encode=parquet"),
				Rows:       func() [][]any { return suite.ParquetRows(t, table.Schema, server.Properties(), p.files()) },
				Litter:     p.litter,
			}
		},
	}
}

func TestSuite(t *testing.T) { suite.Run(t, target(t)) }

func TestKills(t *testing.T) { suite.Kills(t, target(t)) }
