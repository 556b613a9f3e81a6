package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

func target(t *testing.T) suite.Target {
	readers.Need(t)
	server := shared.Get(t)
	return suite.Target{
		Connector: "plugins/s3", Addresses: server.Addresses(), Gradual: true,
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

func TestOneCommandLoadsAFileIntoABucket(t *testing.T) {
	readers.Need(t)
	p, dir := newPlace(t, "my orders"), t.TempDir()
	binary, programErr := built.Program("cmd/sinkhost", "-tags=faults")
	module, err := built.Connector("plugins/s3")
	must(t, errors.Join(programErr, err, os.WriteFile(filepath.Join(dir, "x.csv"), []byte("id,price\n1,1.50\n2,\n"), 0o644)))
	for _, words := range []string{"committed 2 rows", "nothing new"} {
		cmd := exec.CommandContext(t.Context(), binary, "run", "--from", "x.csv", "--to", p.location, "--set", "encode=parquet",
			"--data", "data", "--cache", built.Cache(), "--plugins", filepath.Dir(module))
		cmd.Dir, cmd.Env = dir, []string{
			"HOME=" + dir, "AWS_ENDPOINT_URL=" + p.Endpoint(), "AWS_REGION=" + s3server.Region,
			"AWS_ACCESS_KEY_ID=" + s3server.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3server.SecretKey,
		}
		output, err := cmd.CombinedOutput()
		rig.WantWords(t, string(output), words)
		must(t, err)
	}
	suite.WantRows(t, readers.Arrow(t, p.Properties(), p.files()...), []any{1, "1.5000000000"}, []any{2, nil})
	want(t, "litter", p.litter(), nil)
}
