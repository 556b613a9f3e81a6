package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const password, apiKey = "pass:wörd", "aWQ6a2V5"

// guard stands in for the security plugin, which the server lacks. With a CA it serves TLS.
func guard(t *testing.T, target string, ca *certs.CA, clients tls.ClientAuthType) *httptest.Server {
	forward := http.StripPrefix("/search", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target}))
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, given, _ := r.BasicAuth()
		if user == "app" && given == password || r.Header.Get("Authorization") == "ApiKey "+apiKey || r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
			r.Header.Del("Authorization")
			forward.ServeHTTP(w, r)
		} else {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
		}
	}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(front.Close)
	if ca == nil {
		front.Start()
		return front
	}
	pair := ca.Server()
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	rig.Must(t, err)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: clients, ClientCAs: x509.NewCertPool()}
	front.TLS.ClientCAs.AppendCertsFromPEM([]byte(ca.PEM))
	front.StartTLS()
	return front
}

func TestSuite(t *testing.T) {
	server, ca := shared.Get(t), certs.NewCA()
	plain, secure, mutual := guard(t, server.Address, nil, 0), guard(t, server.Address, ca, tls.NoClientCert), guard(t, server.Address, ca, tls.RequireAndVerifyClientCert)
	at := func(front *httptest.Server, more ...string) []string {
		return append(more, "url="+front.URL+"/search/")
	}
	client := ca.Client("app")
	suite.Run(t, suite.Target{
		Connector: "plugins/elasticsearch", Awkward: "größe+%2f.{x}&=;'", Types: types(),
		Addresses: []string{server.Address, plain.Listener.Addr().String(), secure.Listener.Addr().String(), mutual.Listener.Addr().String()},
		NotInKeys: []batch.Kind{batch.Interval, batch.List, batch.Struct, batch.Map, batch.Vector},
		Crash:     server.Crash, Start: server.Start,
		Logins: []suite.Login{
			{Name: "password", Set: at(plain, "username=app", "password="+password)},
			{Name: "wrong password", Set: at(plain, "username=app", "password=wrong one"), Refused: codes.InvalidArgument, Words: []string{"401", `"password"`}},
			{Name: "API key", Set: at(plain, "api_key="+apiKey, "connector=opensearch")},
			{Name: "TLS", Set: at(secure, "api_key="+apiKey, "ssl.root.cert="+ca.PEM)},
			{Name: "unknown CA", Set: at(secure, "ssl.root.cert="+certs.NewCA().PEM), Refused: codes.InvalidArgument, Words: []string{"certificate"}},
			{Name: "client certificate", Set: at(mutual, "ssl.root.cert="+ca.PEM, "ssl.cert="+client.Certificate, "ssl.key="+client.Key)},
			{Name: "no client certificate", Set: at(mutual, "ssl.root.cert="+ca.PEM), Refused: codes.InvalidArgument, Words: []string{"certificate"}},
		},
		Create: func(t *testing.T, table suite.Table) suite.Place {
			// The mapping is fixed, since a dynamic one depends on which sample comes first.
			rig.Must(t, server.Do(http.MethodPut, indexPath(table.Name), `{"mappings": {"dynamic": false, "properties": {
				"float32": {"type": "float"}, "float64": {"type": "double"}, "int64": {"type": "long"}, "date": {"type": "date"},
				"timestamptz": {"type": "date", "format": "uuuu-MM-dd HH:mm:ss.SSSSSS"}}}}`, nil))
			return suite.Place{
				Properties: map[string]string{"url": "http://" + server.Address, "index": table.Name, "delimiter": "_"},
				Rows: func() (rows [][]any) {
					for _, d := range documentsOf(t, server, table.Name) {
						rows = append(rows, suite.RowOfJSON(t, table.Schema, d.Source))
					}
					return rows
				},
			}
		},
	})
}

// types has what the mapping above leaves of the samples.
func types() map[string]string {
	types := suite.JSONTypes()
	maps.Copy(types, map[string]string{
		"float32 NaN": suite.Refused, "float64 infinite": suite.Refused, "date infinite": suite.Refused, "timestamptz infinite": suite.Refused,
		"jsonb": "map[a:one b:[2 3]]", "timestamptz": "2021-04-01 12:34:56.789000", "timestamptz micros": "2021-04-01 12:34:56.789012",
	})
	return types
}
