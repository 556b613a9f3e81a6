package main

import (
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestBadPropertiesAreNamed(t *testing.T) {
	t.Parallel()
	const nowhere = "http://127.0.0.1:1"
	for word, properties := range map[string][]string{
		"storage and rest":           {"catalog.type=glue"},
		"merge-on-read":              {"write_mode=copy-on-write"},
		"format_version":             {"format_version=3"},
		"format-version":             {"table.properties.format-version=1"},
		"decimal.scale":              {"decimal.precision=5"},
		"enable_snapshot_expiration": {"snapshot_expiration_retain_last=5"},
		"needs the property":         {"catalog.type=rest"},
		"is storage":                 {"catalog.uri=" + nowhere},
		"not both":                   {"catalog.type=rest", "catalog.uri=" + nowhere, "catalog.token=a", "catalog.credential=b"},
		"only dots":                  {"table.name=.."},
		"is empty":                   {"database.name=a..b"},
		"slash":                      {"table.name=../up"},
		"cannot hold ? or #":         {"warehouse.path=s3://lake/w", "table.name=a#b", "s3.endpoint=" + nowhere, "s3.access.key=a", "s3.secret.key=b"},
		"s3.access.key":              {"warehouse.path=s3://lake/w", "s3.endpoint=" + nowhere},
		"no column":                  {"partition_by=day(when)"},
		"no transform day":           {"partition_by=day(id)"},
		"no transform bucket[0]":     {"partition_by=bucket(0, id)"},
		"adds nothing":               {"partition_by=day(at), hour(at)"},
		"expected COLUMN":            {"partition_by=id,"},
	} {
		base := map[string]string{"warehouse.path": t.TempDir(), "database.name": "shop", "table.name": "orders", "create_table_if_not_exists": "true"}
		host := sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns("id int32, at timestamp"), Properties: rig.With(base, properties...)})
		suite.WantError(t, host.Validate(), abi.InvalidConfig, word)
	}
}
