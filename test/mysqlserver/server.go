// Package mysqlserver runs a throwaway MariaDB or MySQL on loopback: the one that scripts/mariadb.sh
// installs, or the mariadbd or mysqld that SINKHOST_MYSQLD names.
package mysqlserver

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// Database exists on every server. User has all privileges on it, and logs in with Password.
const (
	Database = "shop"
	User     = "app"
	Password = "p@ss:/word?"
)

// Server offers TLS and does not insist on it.
type Server struct {
	daemon.Process
	// Address is Host and Port.
	Address, Host, Port string
	MariaDB             bool
	// CA has signed the server's certificate, and is trusted for those of clients.
	CA *certs.CA
	// DB is root's pool, in Database and in UTC. It takes several statements at once.
	DB *sql.DB

	program, base string
}

// Launch starts a new server. Settings are further options, such as "--max-allowed-packet=1M".
func Launch(settings ...string) (*Server, error) {
	s := &Server{CA: certs.NewCA()}
	if err := s.locate(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sinkhost-mysql-")
	if err != nil {
		return nil, err
	}
	s.Dir = dir
	rootPassword := rand.Text()
	if err = s.initialize(rootPassword); err == nil {
		if err = s.launch(rootPassword, settings); err != nil { // someone may have taken the port
			err = s.launch(rootPassword, settings)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) locate() (err error) {
	if s.program = os.Getenv("SINKHOST_MYSQLD"); s.program == "" {
		home, err := daemon.Installed("mariadb", "server")
		if err != nil {
			return err
		}
		s.program = filepath.Join(home, "server")
	}
	if s.program, err = filepath.EvalSymlinks(s.program); err != nil {
		return err
	}
	s.base = filepath.Dir(filepath.Dir(s.program))
	version, err := s.command("--version").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", s.program, err, version)
	}
	s.MariaDB = bytes.Contains(version, []byte("MariaDB"))
	return nil
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, args...)
	cmd.Env = daemon.Environ(filepath.Dir(s.base))
	return cmd
}

// server returns the command for this server's files.
func (s *Server) server(args ...string) *exec.Cmd {
	own := []string{
		"--no-defaults", "--basedir=" + s.base, "--datadir=" + filepath.Join(s.Dir, "data"), "--tmpdir=" + s.Dir,
		"--innodb-use-native-aio=0", "--performance-schema=0", "--skip-log-bin",
	}
	if os.Geteuid() == 0 {
		own = append(own, "--user=root")
	}
	return s.command(append(own, args...)...)
}

func (s *Server) initialize(rootPassword string) error {
	pair := s.CA.Server()
	for name, text := range map[string]string{"ca.pem": s.CA.PEM, "cert.pem": pair.Certificate, "key.pem": pair.Key, "init.sql": strings.Join([]string{
		"ALTER USER root@localhost IDENTIFIED BY '" + rootPassword + "';",
		"CREATE DATABASE IF NOT EXISTS " + Database + " CHARACTER SET utf8mb4;",
		"CREATE USER IF NOT EXISTS " + User + "@localhost IDENTIFIED BY '" + Password + "';",
		"GRANT ALL ON " + Database + ".* TO " + User + "@localhost;\n",
	}, "\n")} {
		if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if err := os.Mkdir(filepath.Join(s.Dir, "data"), 0o700); err != nil {
		return err
	}
	cmd := s.server("--initialize-insecure")
	if s.MariaDB {
		script, err := s.bootstrapScript()
		if err != nil {
			return err
		}
		cmd = s.server("--bootstrap")
		cmd.Stdin = strings.NewReader(script)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make the data folder: %w\n%s", err, output)
	}
	return nil
}

// bootstrapScript makes the tables of users, without mariadb-install-db, which needs the client's package.
// It leaves one root, for localhost.
func (s *Server) bootstrapScript() (string, error) {
	script := "CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n"
	for _, pattern := range []string{"*_system_tables.sql", "*_system_tables_data.sql"} {
		paths, _ := filepath.Glob(filepath.Join(s.base, "share", "m*", pattern)) // the pattern is valid
		if len(paths) == 0 {
			return "", fmt.Errorf("%s/share has no %s", s.base, pattern)
		}
		text, err := os.ReadFile(paths[0])
		if err != nil {
			return "", err
		}
		script += string(text)
	}
	return script + "DELETE FROM global_priv WHERE Host <> 'localhost';\n", nil
}

func (s *Server) launch(rootPassword string, settings []string) (err error) {
	if err := daemon.FreeAddresses(&s.Address); err != nil {
		return err
	}
	if s.Host, s.Port, err = net.SplitHostPort(s.Address); err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(s.Dir, name) }
	args := append([]string{
		"--bind-address=" + s.Host, "--port=" + s.Port, "--socket=" + in("socket"), "--pid-file=" + in("pid"), "--loose-mysqlx=0", "--init-file=" + in("init.sql"),
		"--ssl-ca=" + in("ca.pem"), "--ssl-cert=" + in("cert.pem"), "--ssl-key=" + in("key.pem"),
	}, settings...)
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = "root", rootPassword, "tcp", s.Address, Database
	config.MultiStatements, config.Params, config.Logger = true, map[string]string{"time_zone": "'+00:00'"}, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	s.DB = sql.OpenDB(connector)
	s.Command, s.Ready = func() *exec.Cmd { return s.server(args...) }, s.DB.Ping
	return s.Start()
}

// Properties returns the connector's for a table in Database.
func (s *Server) Properties(table string) map[string]string {
	return map[string]string{"host": s.Host, "port": s.Port, "user": User, "password": Password, "database": Database, "table": table}
}

// Close stops the server and removes its files.
func (s *Server) Close() error {
	if s.DB != nil {
		_ = s.DB.Close()
	}
	return s.Process.Close()
}
