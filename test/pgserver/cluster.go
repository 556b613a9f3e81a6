package pgserver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ErrNoBinaries is returned by Launch when Postgres is not installed.
var ErrNoBinaries = errors.New("no Postgres server programs in $SINKHOST_PG_BIN, PATH or /usr/lib/postgresql/*/bin")

func findBinaries() (string, error) {
	if dir := os.Getenv("SINKHOST_PG_BIN"); dir != "" {
		if !hasServer(dir) {
			return "", fmt.Errorf("SINKHOST_PG_BIN is %s, which does not hold both initdb and postgres", dir)
		}
		return filepath.Abs(dir)
	}
	if link, err := exec.LookPath("postgres"); err == nil {
		if program, err := filepath.EvalSymlinks(link); err == nil && hasServer(filepath.Dir(program)) {
			return filepath.Dir(program), nil
		}
	}
	dirs, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is valid
	if dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !hasServer(dir) }); len(dirs) == 0 {
		return "", ErrNoBinaries
	}
	version := func(dir string) float64 {
		v, _ := strconv.ParseFloat(filepath.Base(filepath.Dir(dir)), 64) // any other name sorts first
		return v
	}
	return slices.MaxFunc(dirs, func(a, b string) int { return cmp.Compare(version(a), version(b)) }), nil
}

func hasServer(dir string) bool {
	_, noInitdb := os.Stat(filepath.Join(dir, "initdb"))
	_, noPostgres := os.Stat(filepath.Join(dir, "postgres"))
	return noInitdb == nil && noPostgres == nil
}

func (s *Server) explain(err error) error {
	if s.owner != nil && errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w: postgres does not run as root, so it runs as user nobody, who must be able to reach %s and %s; "+
			"move them with SINKHOST_PG_BIN and TMPDIR, or do not run as root", err, s.Bin, s.dir)
	}
	return err
}

func (s *Server) initialize(options Options) error {
	if err := errors.Join(s.handOver(s.dir), s.write("password", s.Password)); err != nil {
		return err
	}
	// Only initdb skips syncing: its files are lost with the machine in any case.
	initdb := s.command("initdb", "--pgdata", s.path("data"), "--username", User, "--pwfile", s.path("password"),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", s.explain(err), output)
	}
	pair := s.CA.Server(options.CertificateHosts...)
	settings := []string{"listen_addresses = '" + Host + "'", "unix_socket_directories = ''", "ssl = on", "ssl_ca_file = 'ca.crt'"}
	hba := []string{"host all all " + Host + "/32 scram-sha-256", "host replication all " + Host + "/32 scram-sha-256"}
	return errors.Join(
		s.write("data/server.crt", pair.Certificate),
		s.write("data/server.key", pair.Key),
		s.write("data/ca.crt", s.CA.PEM),
		s.write("data/postgresql.auto.conf", slices.Concat(settings, options.Settings)...),
		s.write("data/pg_hba.conf", slices.Concat(options.HBA, hba)...),
	)
}

func (s *Server) write(name string, lines ...string) error {
	if err := os.WriteFile(s.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	return s.handOver(s.path(name))
}

func (s *Server) handOver(path string) error {
	if s.owner == nil {
		return nil
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}
