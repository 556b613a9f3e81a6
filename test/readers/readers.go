// Package readers checks files and tables with readers that are not ours: pyarrow, DuckDB, pyiceberg, hudi
// and fastavro, from what scripts/readers.sh installs. One Python process serves a whole test binary, since
// their imports take seconds.
//
// A test's script is a file of plain functions, whose arguments and results are JSON. It can import the
// module readers, which lies beside this file.
package readers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/sinkhost/sinkhost/test/child"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// python ends when its input does, so with the test binary.
type python struct {
	mu       sync.Mutex
	requests io.Writer
	answers  *json.Decoder
}

var shared = sync.OnceValues(func() (*python, error) {
	home, err := daemon.Installed("readers", "requirements.txt")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(home, "bin", "python"), filepath.Join(home, "..", "..", "test", "readers", "serve.py"))
	// No reader may find credentials or a proxy in the environment, or ask a cloud's metadata service for any.
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + os.TempDir(), "TZ=UTC", "PYTHONUTF8=1", "AWS_EC2_METADATA_DISABLED=true", "PYTHONPYCACHEPREFIX=" + filepath.Join(home, "compiled")}
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	_, err = child.Start(cmd, syscall.SIGKILL, func() { _ = cmd.Wait() })
	return &python{requests: requests, answers: json.NewDecoder(answers)}, err
})

// Need skips the test under -short, and when the readers are not installed unless CI is "true". Every call
// does so too; this is for a test that would do much before its first.
func Need(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the Python readers, which -short leaves out")
	}
	switch _, err := shared(); {
	case errors.Is(err, daemon.ErrNotInstalled) && os.Getenv("CI") != "true":
		t.Skip(err)
	case err != nil:
		t.Fatal(err)
	}
}

// Script is the path of a Python file, such as "testdata/read.py".
type Script string

// Builtin is the module readers itself.
const Builtin Script = ""

// Try calls a function, and decodes what it returns into result unless that is nil. Numbers in an `any` keep
// their digits. An exception becomes an error with its traceback. Calls take turns.
func (s Script) Try(result any, function string, args ...any) error {
	p, err := shared()
	path := string(s)
	if err == nil && s != Builtin {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var answer struct {
		Result json.RawMessage
		Error  string
	}
	if err := json.NewEncoder(p.requests).Encode(map[string]any{"script": path, "function": function, "args": append([]any{}, args...)}); err != nil {
		return fmt.Errorf("calling %s: %w", function, err)
	}
	switch err := p.answers.Decode(&answer); {
	case err != nil:
		return fmt.Errorf("python ended in %s: %w", function, err)
	case answer.Error != "":
		return errors.New(answer.Error)
	case result == nil:
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(answer.Result))
	decoder.UseNumber()
	return decoder.Decode(result)
}

// Call is Try that fails the test.
func (s Script) Call(t testing.TB, result any, function string, args ...any) {
	t.Helper()
	Need(t)
	if err := s.Try(result, function, args...); err != nil {
		t.Fatal(err)
	}
}

// Rows calls a function that returns readers.rows(table), and gives what suite.Place.Rows wants.
func (s Script) Rows(t testing.TB, function string, args ...any) (rows [][]any) {
	t.Helper()
	s.Call(t, &rows, function, args...)
	return rows
}

// Arrow returns the rows of Parquet files, in order, as pyarrow reads them. A file is a path, or an s3://
// URL of the server with these properties.
func Arrow(t testing.TB, s3 map[string]string, files ...string) [][]any {
	t.Helper()
	return Builtin.Rows(t, "arrow_rows", append([]string{}, files...), s3)
}

// DuckDB is Arrow with that reader.
func DuckDB(t testing.TB, s3 map[string]string, files ...string) [][]any {
	t.Helper()
	return Builtin.Rows(t, "duckdb_rows", append([]string{}, files...), s3)
}
