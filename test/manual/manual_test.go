// Package manual_test installs the product outside the checkout, in both ways, and types the manual's commands into it.
package manual_test

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "5") // pages mostly wait, for servers and for checkpoints
	code := kafkaserver.Main(func() int { return pgserver.Main(m, "wal_level = logical") })
	_ = os.RemoveAll(release.scratch)
	os.Exit(code)
}

// walks has, for each page, what its reader brings along and then sees. Each must come to the end of its page.
var walks = map[string]func(*page){
	"README.md":                    readme,
	"docs/conformance.md":          conformance,
	"docs/console.md":              console,
	"docs/delivery.md":             delivery,
	"docs/distribution.md":         distribution,
	"docs/installing.md":           installing,
	"docs/pipelines.md":            pipelines,
	"docs/tenants.md":              tenants,
	"docs/versions.md":             versions,
	"docs/connectors/fs.md":        toFolder,
	"docs/connectors/http.md":      toHTTP,
	"docs/connectors/hudi.md":      toHudi,
	"docs/connectors/iceberg.md":   toIceberg,
	"docs/connectors/kafka.md":     toKafka,
	"docs/connectors/mysql.md":     toMySQL,
	"docs/connectors/redis.md":     toRedis,
	"docs/connectors/s3.md":        toS3,
	"docs/sources/file.md":         fromFile,
	"docs/sources/kafka.md":        fromKafka,
	"docs/sources/postgres-cdc.md": fromPostgres,
	"docs/sources/risingwave.md":   fromRisingWave,
	"examples/influxdb/README.md":  toInfluxDB,
	"examples/nats/README.md":      toNATS,
}

// otherPages are run, whatever their blocks are, by test/authors.
var otherPages = []string{
	"docs/writing-a-connector.md", "host/kit/scaffolds/c/README.md", "host/kit/scaffolds/go/README.md", "host/kit/scaffolds/rust/README.md",
}

// passedOver has the starts of the commands that no reader types, and why.
var passedOver = map[string]string{
	"make build":                          "the install runs it",
	"make install PREFIX=":                "the install runs it",
	"make demo":                           "the install runs it, and TestDemo judges it",
	"make test":                           "it runs this test",
	"make bench":                          "it takes from minutes to hours",
	"make soak":                           "it takes 20 minutes",
	"pip install hudi":                    "scripts/readers.sh installs that package",
	"mvn -f sdk/flink/pom.xml package":    "scripts/flink.sh runs it",
	"cp sdk/flink/target/":                "there is no Flink distribution; test/flink puts the jar on a cluster's class path",
	"sinkhost plugin test examples/nats/": "TestConformance of examples/nats runs it",
}

// unbuilt returns the files below a folder, without those that a build or a version control system has made.
func unbuilt(root string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			files = append(files, path)
		case entry.Name() == "target", entry.Name() == "node_modules", slices.Contains([]string{".git", ".cache", "bin", "dist"}, path):
			return fs.SkipDir
		}
		return nil
	})
	return files, err
}

func pagesOf(t *testing.T, root string) []string {
	files, err := unbuilt(root)
	rig.Must(t, err)
	return slices.DeleteFunc(files, func(path string) bool { return filepath.Ext(path) != ".md" })
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	rig.Must(t, err)
	return string(text)
}

func TestEveryCommandIsAccountedFor(t *testing.T) {
	for _, name := range pagesOf(t, built.Root()) {
		if walks[name] != nil || slices.Contains(otherPages, name) {
			continue
		}
		if left := commandsOf(read(t, built.Root(), name)); len(left) > 0 {
			t.Errorf("%s needs an entry in walks, or these in passedOver:\n%s", name, strings.Join(left, "\n"))
		}
	}
}

func TestPages(t *testing.T) {
	install(t)
	for name, walk := range walks {
		t.Run(strings.ReplaceAll(strings.TrimSuffix(name, ".md"), "/", "-"), func(t *testing.T) {
			t.Parallel()
			p := open(t, name)
			if walk(p); len(p.commands) > 0 {
				t.Errorf("the reader stops before:\n%s", strings.Join(p.commands, "\n"))
			}
		})
	}
}
