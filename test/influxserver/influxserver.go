// Package influxserver runs throwaway InfluxDB servers on loopback, from what scripts/influxdb.sh installs.
package influxserver

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// The administrator, and a database that exists.
const (
	User     = "admin"
	Password = "open sesame:é"
	Database = "metrics"
)

// MaxBody is the size of the largest request that a server takes.
const MaxBody = 4 << 20

// Every other service that listens is off by default.
const configuration = `reporting-enabled = false
bind-address = %q
[meta]
dir = "meta"
[data]
dir = "data"
wal-dir = "wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = %q
auth-enabled = true
log-enabled = false
pprof-enabled = false
max-body-size = %d
https-enabled = %t
https-certificate = "server.pem"
`

// Server syncs its log of writes before it answers.
type Server struct {
	daemon.Process
	Client
	Address string
}

// Client asks a server as the administrator.
type Client struct {
	URL string
	// CA is the PEM text of the one that signed the server's certificate, if it speaks https.
	CA string
}

// Launch starts a new server.
func Launch(https bool) (*Server, error) {
	home, err := daemon.Installed("influxdb", "influxd")
	if err != nil {
		return nil, err
	}
	s := &Server{}
	if s.Dir, err = os.MkdirTemp("", "sinkhost-influxdb-"); err != nil {
		return nil, err
	}
	s.Command = func() *exec.Cmd {
		return exec.Command(filepath.Join(home, "influxd"), "run", "-config", "influxdb.conf")
	}
	s.Ready = func() error { return daemon.Listening(s.Address) }
	if err = s.launch(https); err != nil { // someone may have taken a port
		err = s.launch(https)
	}
	for _, statement := range []string{"CREATE USER " + User + " WITH PASSWORD '" + Password + "' WITH ALL PRIVILEGES", "CREATE DATABASE " + Database} {
		if err == nil {
			_, err = s.Query("", statement)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) launch(https bool) error {
	var backups string
	if err := daemon.FreeAddresses(&s.Address, &backups); err != nil {
		return err
	}
	files := map[string]string{"influxdb.conf": fmt.Sprintf(configuration, backups, s.Address, MaxBody, https)}
	if s.URL = "http://" + s.Address; https {
		ca := certs.NewCA()
		pair := ca.Server()
		s.URL, s.CA, files["server.pem"] = "https://"+s.Address, ca.PEM, pair.Certificate+pair.Key
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return s.Start()
}

// Quote returns a name as InfluxQL writes it.
func Quote(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(name) + `"`
}

// Query runs one statement, and returns its rows without their NULLs. Numbers are json.Number, and times nanoseconds.
func (c Client) Query(database, statement string) (rows []map[string]any, err error) {
	request, err := http.NewRequest(http.MethodPost, c.URL+"/query?"+url.Values{"db": {database}, "q": {statement}, "epoch": {"ns"}}.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(User, Password)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA))
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error   string
		Results [1]struct {
			Error  string
			Series []struct {
				Columns []string
				Values  [][]any
			}
		}
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&answer); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", statement, response.Status, err)
	} else if said := answer.Error + answer.Results[0].Error; said != "" {
		return nil, fmt.Errorf("%s: %s", statement, said)
	}
	for _, series := range answer.Results[0].Series {
		for _, values := range series.Values {
			row := map[string]any{}
			for i, value := range values {
				if value != nil {
					row[series.Columns[i]] = value
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// Points returns those of a measurement, in order of time.
func (c Client) Points(database, measurement string) ([]map[string]any, error) {
	return c.Query(database, "SELECT * FROM "+Quote(measurement))
}
