package main

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestMain(m *testing.M) { os.Exit(kafkaserver.Main(m.Run)) }

func TestSuite(t *testing.T) {
	server := kafkaserver.Shared(t)
	suite.Run(t, suite.Target{
		Connector: "plugins/kafka", Addresses: []string{server.Address, server.TLS, server.SASL, server.SASLOverTLS},
		Create: create, Awkward: "_Odd.name-", Types: suite.MessageTypes(), Logins: logins(server),
		InOrderOfArrival: true, Crash: server.Crash, Start: server.Start,
	})
}

func create(t *testing.T, table suite.Table) suite.Place {
	topic := kafkaserver.NewNamedTopic(t, table.Name, 3)
	properties := map[string]string{"properties.bootstrap.server": topic.Server.Address, "topic": topic.Name, "properties.compression.codec": "lz4"}
	return suite.Place{Properties: properties, Rows: func() (rows [][]any) {
		records, err := kafkaserver.Committed(t.Context(), topic.Client, topic.Name)
		rig.Must(t, err)
		last := map[string][]any{}
		for _, record := range records {
			var event struct {
				Payload *struct{ After *json.RawMessage }
			}
			if json.Unmarshal(record.Value, &event) == nil && event.Payload != nil { // Debezium's, of a retract sink
				if record.Value = nil; event.Payload.After != nil {
					record.Value = *event.Payload.After
				}
			}
			switch {
			case record.Key == nil:
				rows = append(rows, suite.RowOfJSON(t, table.Schema, record.Value))
			case record.Value == nil:
				delete(last, string(record.Key))
			default:
				last[string(record.Key)] = suite.RowOfJSON(t, table.Schema, record.Value)
			}
		}
		return slices.AppendSeq(rows, maps.Values(last))
	}}
}

func logins(server *kafkaserver.Server) []suite.Login {
	at := func(address, protocol string, more ...string) []string {
		return append(more, "properties.bootstrap.server="+address, "properties.security.protocol="+protocol)
	}
	as := func(mechanism, password string, more ...string) []string {
		return append(more, "properties.sasl.mechanism="+mechanism, "properties.sasl.username="+kafkaserver.User, "properties.sasl.password="+password)
	}
	ca, client := "properties.ssl.ca.pem="+server.CA.PEM, server.CA.Client("writer")
	certificate, key := "properties.ssl.certificate.pem="+client.Certificate, "properties.ssl.key.pem="+client.Key
	return []suite.Login{
		{Name: "password", Set: at(server.SASL, "sasl_plaintext", as("PLAIN", server.Password)...)},
		{Name: "SCRAM-SHA-256", Set: at(server.SASL, "sasl_plaintext", as("SCRAM-SHA-256", server.Password)...)},
		{Name: "SCRAM-SHA-512 over TLS", Set: at(server.SASLOverTLS, "SASL_SSL", as("SCRAM-SHA-512", server.Password, ca)...)},
		{Name: "wrong password", Set: at(server.SASL, "sasl_plaintext", as("SCRAM-SHA-256", "not the one")...), Refused: codes.InvalidArgument, Words: []string{"properties.sasl.password"}},
		{Name: "TLS", Set: at(server.TLS, "ssl", ca, certificate, key)},
		{Name: "unknown CA", Set: at(server.TLS, "ssl", "properties.ssl.ca.pem="+certs.NewCA().PEM, certificate, key), Refused: codes.InvalidArgument, Words: []string{"certificate"}},
		{Name: "no client certificate", Set: at(server.TLS, "ssl", ca), Refused: codes.InvalidArgument, Words: []string{"client certificate"}},
		{Name: "no TLS", Set: at(server.TLS, "plaintext"), Refused: codes.InvalidArgument, Words: []string{"properties.security.protocol"}},
		{Name: "no login", Set: at(server.SASL, "plaintext"), Refused: codes.Unavailable, Words: []string{"properties.security.protocol"}},
	}
}
