package main

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// The connector makes the tables, so that the kit also tries the types that it chooses.
func TestKit(t *testing.T) {
	t.Parallel()
	db := pgserver.NewDatabase(t)
	conn := db.Conn()
	db.Exec("SET TimeZone = 'UTC'")
	suite.Conform(t, suite.Target{
		Connector: rig.Postgres, Addresses: []string{db.Server.Address()}, Awkward: `Order "s'; -- ü?/\`, Types: fates,
		Create: func(t *testing.T, table suite.Table) suite.Place {
			creating := rig.With(db.Properties(table.Name), "create_table_if_not_exists=true")
			w, err := sinktest.New(t, factory{}, abi.Sink{Schema: table.Schema, Properties: creating}).NewWriter(abi.Local)
			rig.Must(t, err)
			rig.Must(t, w.Close())
			var columns []string
			for _, c := range table.Schema.Columns {
				columns = append(columns, pgx.Identifier{c.Name}.Sanitize()+"::text")
			}
			return suite.Place{Properties: db.Properties(table.Name), Rows: func() [][]any {
				found, _ := conn.Query(t.Context(), "SELECT "+strings.Join(columns, ", ")+" FROM "+pgx.Identifier{table.Name}.Sanitize())
				rows, err := pgx.CollectRows(found, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
				rig.Must(t, err)
				return rows
			}}
		},
	})
}

var fates = map[string]string{
	"boolean": "true", "boolean false": "false", "int16": "-32768", "int32": "2147483647", "int64": "9223372036854775807", "int64 lowest": "-9223372036854775808",
	"float32": "0.1", "float32 NaN": "NaN", "float64": "0.30000000000000004", "float64 infinite": "-Infinity",
	"decimal": "-1234.50", "decimal NaN": "NaN", "decimal long": suite.LongDecimal,
	"varchar": "Größe 😀", "varchar empty": "", "varchar awkward": suite.AwkwardText, "varchar zero byte": suite.Refused,
	"bytea": `\x00ff275c0a`, "bytea empty": `\x`, "jsonb": `{"a": "one", "b": [2, 3]}`,
	"date": "2021-04-01", "date far": "12345-06-07", "date infinite": "infinity",
	"time": "12:34:56.789", "time micros": "00:00:00.000001", "time 24:00": "24:00:00",
	"timestamp": "2021-04-01 12:34:56.789", "timestamp before 1970": "1969-12-31 23:59:59.999999", "timestamp infinite": "-infinity",
	"timestamptz": "2021-04-01 12:34:56.789+00", "timestamptz micros": "2021-04-01 12:34:56.789012+00", "timestamptz infinite": "infinity",
	"interval": "1 year 2 mons 3 days 00:00:04.5", "interval of mixed signs": "1 mon -2 days", "serial": "255",
	"int256": "-42", "int256 lowest": "-57896044618658097711785492504343953926634992332820282019728792003956564819968",
	"list": "{2,1,2}", "list empty": "{}", "list with NULL": "{1,NULL}", "struct": `{"a": 1, "b": "x"}`, "struct with NULL": `{"a": null, "b": "x"}`,
	"map": `{"k": 1.5}`, "vector": "{1.5,-2}", "variant": `\x01000000`,
}
