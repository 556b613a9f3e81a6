package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/suite"
)

// store is an endpoint that keeps the changes of each table, which a header names. They outlast its crashes.
type store struct {
	plain, secure string
	ca            *certs.CA
	servers       []*http.Server

	mu     sync.Mutex
	tables map[string][][]byte
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	body, err := io.ReadAll(r.Body)
	switch {
	case user != "app" || password != "open sesame":
		w.WriteHeader(http.StatusUnauthorized)
	case err != nil || r.Method != http.MethodPost:
		w.WriteHeader(http.StatusRequestTimeout)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tables[r.Header.Get("Table")] = slices.AppendSeq(s.tables[r.Header.Get("Table")], bytes.Lines(body))
	}
}

func (s *store) start() error {
	pair := s.ca.Server()
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	plain, plainErr := net.Listen("tcp", s.plain)
	secure, secureErr := tls.Listen("tcp", s.secure, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err = errors.Join(err, plainErr, secureErr); err != nil {
		return err
	}
	for _, listener := range []net.Listener{plain, secure} {
		server := &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)}
		s.servers = append(s.servers, server)
		go func() { _ = server.Serve(listener) }()
	}
	return nil
}

func (s *store) crash() {
	for _, server := range s.servers {
		_ = server.Close()
	}
}

func (s *store) rows(t *testing.T, table string, schema batch.Schema) (rows [][]any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	byKey := map[string][]any{}
	for _, line := range s.tables[table] {
		var change struct{ Op string }
		must(t, json.Unmarshal(line, &change))
		row, key := suite.RowOfJSON(t, schema, line), ""
		for _, position := range schema.Key {
			key += fmt.Sprintf("%q", fmt.Sprint(row[position]))
		}
		switch {
		case change.Op == "":
			rows = append(rows, row)
		case strings.HasSuffix(change.Op, "Delete"):
			delete(byKey, key)
		default:
			byKey[key] = row
		}
	}
	return slices.AppendSeq(rows, maps.Values(byKey))
}

func TestSuite(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the binary and the module")
	}
	s := &store{ca: certs.NewCA(), tables: map[string][][]byte{}}
	must(t, errors.Join(daemon.FreeAddresses(&s.plain, &s.secure), s.start()))
	t.Cleanup(s.crash)
	types := suite.JSONTypes()
	types["jsonb"] = "map[a:one b:[2 3]]"
	suite.Run(t, suite.Target{
		Connector: "plugins/http", Addresses: []string{s.plain, s.secure},
		Create: func(t *testing.T, table suite.Table) suite.Place {
			return suite.Place{
				Properties: map[string]string{
					"url": "http://" + s.plain + "/in", "header.Table": table.Name, "username": "app", "password": "open sesame", "concurrent_requests": "3",
				},
				Rows: func() [][]any { return s.rows(t, table.Name, table.Schema) },
			}
		},
		Awkward: `a "b"; c=d, ü/../`, Types: types, Crash: s.crash, Start: s.start,
		Logins: []suite.Login{
			{Name: "password"},
			{Name: "password in the URL", Set: []string{"username=", "password=", "url=http://app:open%20sesame@" + s.plain}},
			{Name: "wrong password", Set: []string{"password=guessed"}, Refused: codes.FailedPrecondition, Words: []string{"401"}},
			{Name: "TLS", Set: []string{"url=https://" + s.secure, "ssl.root.cert=" + s.ca.PEM}},
			{Name: "unknown CA", Set: []string{"url=https://" + s.secure}, Refused: codes.InvalidArgument, Words: []string{"certificate"}},
		},
	})
}
