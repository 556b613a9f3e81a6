package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const connector = "plugins/iceberg"

// targetAt has Java read every table, and pyiceberg those that it can.
func targetAt(at siting, properties ...string) suite.Target {
	return suite.Target{
		Connector: connector, Awkward: `Order "Lines" 'é' +&=;*`,
		NotInKeys: []batch.Kind{batch.Float32, batch.Float64, batch.Interval, batch.List, batch.Struct, batch.Map, batch.Vector},
		Create: func(t *testing.T, table suite.Table) suite.Place {
			s := at(t, table.Name)
			return suite.Place{
				Properties: rig.With(maps.Clone(s.properties), properties...),
				Litter:     func() []string { return s.litter(t) },
				Rows: func() [][]any {
					rows := s.Rows(t)
					if len(table.Schema.Key) == 0 && len(rows) > 0 {
						suite.WantRows(t, python.Rows(t, "latest_rows", s.Name, s.properties), rows...)
					}
					return rows
				},
			}
		},
		Types: map[string]string{
			"boolean": "true", "boolean false": "false", "int16": "-32768", "int32": "2147483647", "int64": "9223372036854775807", "int64 lowest": "-9223372036854775808",
			"float32": "0.1", "float32 NaN": "NaN", "float64": "0.30000000000000004", "float64 infinite": "-Infinity",
			"decimal": "-1234.5000000000", "decimal NaN": suite.Refused, "decimal long": suite.Refused,
			"varchar": "Größe 😀", "varchar empty": "", "varchar awkward": suite.AwkwardText, "varchar zero byte": "a\x00b",
			"bytea": "00ff275c0a", "bytea empty": "", "jsonb": `{"a": "one", "b": [2, 3]}`,
			"date": "2021-04-01", "date far": "+12345-06-07", "date infinite": suite.Refused,
			"time": "12:34:56.789000", "time micros": "00:00:00.000001", "time 24:00": suite.Refused,
			"timestamp": "2021-04-01 12:34:56.789000", "timestamp before 1970": "1969-12-31 23:59:59.999999", "timestamp infinite": suite.Refused,
			"timestamptz": "2021-04-01 12:34:56.789000Z", "timestamptz micros": "2021-04-01 12:34:56.789012Z", "timestamptz infinite": suite.Refused,
			"interval": "P1Y2M3DT0H0M4.5S", "interval of mixed signs": "P0Y1M-2DT0H0M0S", "serial": "255",
			"int256": "-42", "int256 lowest": "-57896044618658097711785492504343953926634992332820282019728792003956564819968",
			"list": "[2 1 2]", "list empty": "[]", "list with NULL": "[1 <nil>]", "struct": "map[a:1 b:x]", "struct with NULL": "map[a:<nil> b:x]",
			"map": "map[k:1.5]", "vector": "[1.5 -2]", "variant": "01000000",
		},
	}
}

// folderTarget spells its warehouses in turn with each of the schemes.
func folderTarget(t *testing.T, schemes []string, properties ...string) suite.Target {
	java(t)
	dir, made := t.TempDir(), 0
	target := targetAt(func(t testing.TB, name string) site {
		made++
		return stored(t, fmt.Sprint(schemes[made%len(schemes)], dir, "/warehouse", made), name)
	}, properties...)
	target.Dir = dir
	return target
}

func s3Target(t *testing.T, at siting, properties ...string) suite.Target {
	server, target := sharedS3.Get(t), targetAt(at, properties...)
	target.Addresses, target.Logins, target.Crash, target.Start = append(server.Addresses(), java(t).Address), server.Logins(), server.Crash, server.Start
	create := target.Create
	target.Create = func(t *testing.T, table suite.Table) suite.Place {
		place := create(t, table)
		if warehouse, files := place.Properties["warehouse.path"], place.Litter; warehouse != "" {
			place.Litter = func() []string { return slices.AppendSeq(files(), maps.Keys(server.Uploads(t, warehouse))) }
		}
		return place
	}
	return target
}

// TestSuite kills MinIO, so only its own half that needs none runs beside that.
func TestSuite(t *testing.T) {
	t.Run("folder and file URL", func(t *testing.T) {
		t.Parallel()
		suite.Run(t, folderTarget(t, []string{"", "file://"}))
	})
	t.Run("S3", func(t *testing.T) {
		t.Parallel()
		target := s3Target(t, onS3)
		target.SecondStore = true
		suite.Run(t, target)
	})
}

func TestKills(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*testing.T) suite.Target{
		"folder": func(t *testing.T) suite.Target { return folderTarget(t, []string{""}, "partition_by=part") },
		"file URL": func(t *testing.T) suite.Target {
			return folderTarget(t, []string{"file://"}, "partition_by=bucket(2, id)")
		},
		"S3":         func(t *testing.T) suite.Target { return s3Target(t, onS3) },
		"REST on S3": func(t *testing.T) suite.Target { return s3Target(t, inRESTOnS3) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite.Kills(t, target(t))
		})
	}
}

func TestModuleIsUnder25MB(t *testing.T) {
	t.Parallel()
	module, err := built.Connector(connector)
	rig.Must(t, err)
	info, err := os.Stat(module)
	rig.Must(t, err)
	if t.Logf("%.1f MB", float64(info.Size())/1e6); info.Size() >= 25e6 {
		t.Fail()
	}
}
