package main

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/cql"
	"github.com/sinkhost/sinkhost/test/cassandraserver"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestSuite(t *testing.T) {
	server := shared.Get(t)
	client := server.CA.Client("app")
	_, port, _ := net.SplitHostPort(server.Address)
	secure := func(ca string, more ...string) []string {
		return append(more, "cassandra.ssl=true", "ssl.root.cert="+ca)
	}
	identity := []string{"ssl.cert=" + client.Certificate, "ssl.key=" + client.Key}
	suite.Run(t, suite.Target{
		Connector: "plugins/cassandra", Awkward: "9Order_By", Types: types,
		Addresses: []string{server.Address, "localhost:" + port}, NotInKeys: []batch.Kind{batch.Interval}, MergesEqualRows: true,
		Crash: server.Crash, Start: server.Start,
		Logins: []suite.Login{
			{Name: "password", Set: []string{"cassandra.url=localhost:" + port}},
			{Name: "wrong password", Set: []string{"cassandra.password=wrong one"}, Refused: codes.InvalidArgument, Words: []string{"incorrect"}},
			{Name: "no password", Set: []string{"cassandra.username=", "cassandra.password="}, Refused: codes.InvalidArgument, Words: []string{"username"}},
			{Name: "TLS", Set: secure(server.CA.PEM, identity...)},
			{Name: "unknown CA", Set: secure(certs.NewCA().PEM, identity...), Refused: codes.InvalidArgument, Words: []string{"certificate"}},
			{Name: "no client certificate", Set: secure(server.CA.PEM), Refused: codes.InvalidArgument, Words: []string{"certificate"}},
		},
		Create: func(t *testing.T, table suite.Table) suite.Place {
			name := cassandraserver.Keyspace + "." + cql.Quote(table.Name)
			rig.Must(t, server.Session.Query("CREATE TABLE "+name+" ("+definitionOf(table.Schema)+")").Exec())
			return suite.Place{Properties: server.Properties(table.Name), Rows: func() [][]any { return rowsOf(t, server, name, table.Schema) }}
		},
	})
}

func definitionOf(schema batch.Schema) (definition string) {
	for _, column := range schema.Columns {
		definition += cql.Quote(column.Name) + " " + cql.ColumnType(column.Type) + ", "
	}
	key := []string{cql.Quote(schema.Columns[0].Name)}
	for i := 1; i < len(schema.Key); i++ {
		key = append(key, cql.Quote(schema.Columns[schema.Key[i]].Name))
	}
	return definition + "PRIMARY KEY (" + strings.Join(key, ", ") + ")"
}

// rowsOf lets the server spell the values, so that they owe nothing to the connector's reading of the protocol.
func rowsOf(t *testing.T, server *cassandraserver.Server, table string, schema batch.Schema) (rows [][]any) {
	var selected []string
	var aliases batch.Schema
	for i, column := range schema.Columns {
		aliases.Columns = append(aliases.Columns, batch.Field{Name: fmt.Sprint("c", i)})
		if selected = append(selected, fmt.Sprintf("%s AS c%d", cql.Quote(column.Name), i)); strings.HasPrefix(column.Name, "float") {
			selected[i] = fmt.Sprintf("CAST(%s AS text) AS c%d", column.Name, i) // JSON has no NaN
		}
	}
	for _, text := range texts(t, server, "SELECT JSON "+strings.Join(selected, ", ")+" FROM "+table) {
		rows = append(rows, suite.RowOfJSON(t, aliases, []byte(text)))
	}
	return rows
}

var types = map[string]string{
	"boolean": "true", "boolean false": "false", "int16": "-32768", "int32": "2147483647",
	"int64": "9223372036854775807", "int64 lowest": "-9223372036854775808",
	"float32": "0.1", "float32 NaN": "NaN", "float64": "0.30000000000000004", "float64 infinite": "-Infinity",
	"decimal": "-1234.50", "decimal NaN": suite.Refused, "decimal long": suite.LongDecimal,
	"varchar": "Größe 😀", "varchar empty": "", "varchar awkward": suite.AwkwardText, "varchar zero byte": "a\x00b",
	"bytea": "0x00ff275c0a", "bytea empty": "0x", "jsonb": `{"a": "one", "b": [2, 3]}`,
	"date": "2021-04-01", "date far": "+12345-06-07", "date infinite": suite.Refused,
	"time": "12:34:56.789000000", "time micros": "00:00:00.000001000", "time 24:00": suite.Refused,
	"timestamp": "2021-04-01 12:34:56.789Z", "timestamp before 1970": "1969-12-31 23:59:59.999Z", "timestamp infinite": suite.Refused,
	"timestamptz": "2021-04-01 12:34:56.789Z", "timestamptz micros": "2021-04-01 12:34:56.789Z", "timestamptz infinite": suite.Refused,
	"interval": "1y2mo3d4s500ms", "interval of mixed signs": suite.Refused, "serial": "255",
	"int256": "-42", "int256 lowest": "-57896044618658097711785492504343953926634992332820282019728792003956564819968",
	"list": "[2 1 2]", "list empty": "[]", "list with NULL": suite.Refused, "struct": "[1 x]", "struct with NULL": "[<nil> x]",
	"map": "map[k:1.5]", "vector": "[1.5 -2.0]", "variant": "0x01000000",
}
