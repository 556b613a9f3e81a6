package main

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/mysqlserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestSuite(t *testing.T) {
	server := shared.Get(t)
	_, err := server.DB.Exec("CREATE USER IF NOT EXISTS certified@localhost REQUIRE X509; GRANT ALL ON shop.* TO certified@localhost")
	rig.Must(t, err)
	client, trusted := server.CA.Client("certified"), "ssl.root.cert="+server.CA.PEM
	byURL := func(url string) []string {
		return []string{"connector=jdbc", "host=", "port=", "database=", "jdbc.url=" + fmt.Sprintf(url, server.Address)}
	}
	suite.Run(t, suite.Target{
		Connector: "plugins/mysql", Addresses: []string{server.Address},
		Create:  func(t *testing.T, table suite.Table) suite.Place { return created(t, server, table) },
		Awkward: "Order `s\"; -- ü?/.\\",
		Types:   fates,
		Logins: []suite.Login{
			{Name: "password", Set: []string{"ssl_mode=disable"}},
			{Name: "wrong password", Set: []string{"password=other"}, Refused: codes.InvalidArgument, Words: []string{"Access denied"}},
			{Name: "TLS", Set: []string{trusted}},
			{Name: "unknown CA", Set: []string{"ssl.root.cert=" + certs.NewCA().PEM}, Refused: codes.InvalidArgument, Words: []string{"certificate"}},
			{Name: "client certificate", Set: []string{"user=certified", "password=", trusted, "ssl.cert=" + client.Certificate, "ssl.key=" + client.Key}},
			{Name: "no client certificate", Set: []string{"user=certified", "password=", trusted}, Refused: codes.InvalidArgument, Words: []string{"Access denied"}},
			{Name: "jdbc:mysql", Set: byURL("jdbc:mysql://%s/shop?sslMode=REQUIRED&rewriteBatchedStatements=true")},
			{Name: "jdbc:mariadb", Set: byURL("jdbc:mariadb://%s/shop")},
		},
		Crash: server.Crash, Start: server.Start,
	})
}

// created has the connector make the table, so that the suite also tries the types that it chooses.
func created(t *testing.T, server *mysqlserver.Server, table suite.Table) suite.Place {
	properties := rig.With(server.Properties(table.Name), "create_table_if_not_exists=true")
	w, err := sinktest.New(t, factory{}, abi.Sink{Schema: table.Schema, Properties: properties}).NewWriter(abi.Local)
	rig.Must(t, err)
	rig.Must(t, w.Close())
	var columns []string
	for _, c := range table.Schema.Columns {
		switch name := session.Quote(c.Name); c.Kind {
		case batch.Bytea, batch.Variant:
			columns = append(columns, "HEX("+name+")")
		case batch.JSONB, batch.List, batch.Struct, batch.Map, batch.Vector: // only MySQL spaces JSON anew
			columns = append(columns, "REPLACE("+name+", ' ', '')")
		default:
			columns = append(columns, name)
		}
	}
	return suite.Place{Properties: server.Properties(table.Name), Rows: func() [][]any {
		return query(t, server, "SELECT "+strings.Join(columns, ", ")+" FROM "+session.Quote(table.Name))
	}}
}

var fates = map[string]string{
	"boolean": "1", "boolean false": "0", "int16": "-32768", "int32": "2147483647", "int64": "9223372036854775807", "int64 lowest": "-9223372036854775808",
	"float32": "0.1", "float32 NaN": suite.Refused, "float64": "0.30000000000000004", "float64 infinite": suite.Refused,
	"decimal": "-1234.5" + strings.Repeat("0", 29), "decimal NaN": suite.Refused, "decimal long": suite.Refused,
	"varchar": "Größe 😀", "varchar empty": "", "varchar awkward": suite.AwkwardText, "varchar zero byte": "a\x00b",
	"bytea": "00FF275C0A", "bytea empty": "", "jsonb": `{"a":"one","b":[2,3]}`,
	"date": "2021-04-01", "date far": suite.Refused, "date infinite": suite.Refused,
	"time": "12:34:56.789000", "time micros": "00:00:00.000001", "time 24:00": "24:00:00.000000",
	"timestamp": "2021-04-01 12:34:56.789000", "timestamp before 1970": "1969-12-31 23:59:59.999999", "timestamp infinite": suite.Refused,
	"timestamptz": "2021-04-01 12:34:56.789000", "timestamptz micros": "2021-04-01 12:34:56.789012", "timestamptz infinite": suite.Refused,
	"interval": "P1Y2M3DT0H0M4.5S", "interval of mixed signs": "P0Y1M-2DT0H0M0S", "serial": "255",
	"int256": "-42", "int256 lowest": "-57896044618658097711785492504343953926634992332820282019728792003956564819968",
	"list": "[2,1,2]", "list empty": "[]", "list with NULL": "[1,null]", "struct": `{"a":1,"b":"x"}`, "struct with NULL": `{"a":null,"b":"x"}`,
	"map": `{"k":1.5}`, "vector": "[1.5,-2.0]", "variant": "01000000",
}
