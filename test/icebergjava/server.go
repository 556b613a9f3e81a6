// Package icebergjava runs Iceberg's Java library on loopback, from what scripts/iceberg.sh installs: as a REST
// catalog, as the reader that knows every kind of delete, and as the other programs that work on a table.
package icebergjava

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/test/daemon"
)

// Server is one JVM.
type Server struct {
	daemon.Process
	Address string
	// Warehouse is the folder of the REST catalog's tables, unless their namespace has the property "folder".
	Warehouse string
}

// Launch starts a server, which reaches S3 with the Properties of an s3server.
func Launch(s3 map[string]string) (*Server, error) {
	home, err := daemon.Installed("iceberg", "pom.xml")
	if err != nil {
		return nil, err
	}
	s := &Server{}
	if s.Dir, err = os.MkdirTemp("", "sinkhost-iceberg-"); err != nil {
		return nil, err
	}
	s.Warehouse = filepath.Join(s.Dir, "warehouse")
	if err = errors.Join(os.Mkdir(s.Warehouse, 0o777), s.compile(home)); err == nil {
		if err = s.launch(home, s3); err != nil { // someone may have taken the port
			err = s.launch(home, s3)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) compile(home string) error {
	sources, _ := filepath.Glob(filepath.Join(home, "..", "..", "test", "icebergjava", "java", "*.java"))
	args := append([]string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-cp", filepath.Join(home, "lib", "*"), "-d", filepath.Join(s.Dir, "classes")}, sources...)
	if output, err := exec.Command(filepath.Join(home, "jdk", "bin", "javac"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) launch(home string, s3 map[string]string) error {
	if err := daemon.FreeAddresses(&s.Address); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(s.Address)
	s.Command = func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "jdk", "bin", "java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g",
			"-Djava.io.tmpdir="+s.Dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", "classes:"+filepath.Join(home, "lib", "*"), "Main", port,
			"uri=jdbc:sqlite:catalog.db", "clients=1", "jdbc.schema-version=V1", "warehouse="+s.Warehouse, "io-impl=org.apache.iceberg.io.ResolvingFileIO",
			"s3.endpoint="+s3["s3.endpoint"], "client.region="+s3["s3.region"], "s3.path-style-access=true",
			"s3.access-key-id="+s3["s3.access.key"], "s3.secret-access-key="+s3["s3.secret.key"])
		// It must find no credentials or proxy in the environment, and ask no cloud's metadata service for any.
		cmd.Env = []string{"HOME=" + s.Dir, "PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true"}
		return cmd
	}
	s.Ready = func() error { return daemon.Listening(s.Address) }
	return s.Start()
}

// URL is that of the REST catalog.
func (s *Server) URL() string { return "http://" + s.Address }

// Post sends JSON to a path of the server, and decodes its answer into result unless that is nil.
func (s *Server) Post(t testing.TB, path string, body, result any) {
	t.Helper()
	text, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Post(s.URL()+path, "application/json", bytes.NewReader(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, s.Log())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		answer, _ := io.ReadAll(response.Body)
		t.Fatalf("%s %s: %.3000s", path, text, answer)
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if result != nil {
		if err := decoder.Decode(result); err != nil {
			t.Fatal(err)
		}
	}
}

// Table is the location of a table of a storage catalog, or NAMESPACE.TABLE in the REST catalog.
type Table struct {
	*Server
	Name string
}

func (tb Table) call(t testing.TB, result any, verb string, args ...any) {
	t.Helper()
	tb.Post(t, "/call", map[string]any{"table": tb.Name, "verb": verb, "args": args}, result)
}

// Do changes a table, which must not be one of a storage catalog on S3:
//
//	create SCHEMA SPEC FORMAT-VERSION   the first two in the specification's JSON
//	append VALUE…                       one row
//	compact                             all rows, which must be of one partition, into one file
//	compact late                        the same, as if it had begun before the last snapshot
//	rewrite manifests
//	expire                              all snapshots but the last, with the files that only they use
//	tag NAME
//	set PROPERTY VALUE
//	add column NAME TYPE
//	drop column NAME
//	add partition COLUMN
func (tb Table) Do(t testing.TB, verb string, args ...any) {
	t.Helper()
	tb.call(t, nil, verb, args...)
}

// Rows returns the rows as test/readers spells them. A missing table has none.
func (tb Table) Rows(t testing.TB) (rows [][]any) {
	t.Helper()
	tb.call(t, &rows, "rows")
	return rows
}

// Audit fails unless each row of the data files is in the partition that Java computes for it, and the
// statistics of its file and manifest admit each of its values. It returns their number.
func (tb Table) Audit(t testing.TB) (rows int) {
	t.Helper()
	tb.call(t, &rows, "audit")
	return rows
}

// State is a table's metadata, as Java understands it.
type State struct {
	Location     string
	Columns, Key []string
	Properties   map[string]string
	// Snapshots has their summaries, the oldest first.
	Snapshots []map[string]string
	// Manifests and Files are those of the current snapshot.
	Manifests int
	Files     []File
}

// File has the Content DATA, POSITION_DELETES or EQUALITY_DELETES.
type File struct {
	Path, Content, Partition string
	Rows                     int
}

// Inspect returns the table's state.
func (tb Table) Inspect(t testing.TB) (state State) {
	t.Helper()
	tb.call(t, &state, "inspect")
	return state
}
