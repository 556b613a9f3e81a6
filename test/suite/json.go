package suite

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
)

// RowOfJSON returns the columns of an object as a row of Place.Rows. Numbers keep their digits.
func RowOfJSON(t testing.TB, schema batch.Schema, object []byte) (row []any) {
	t.Helper()
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	rig.Must(t, decoder.Decode(&fields))
	for _, column := range schema.Columns {
		value, there := fields[column.Name]
		if !there {
			t.Fatalf("there is no field %q in %s", column.Name, object)
		}
		row = append(row, value)
	}
	return row
}

// JSONTypes returns the Types of a target that keeps the encoder's default JSON, as RowOfJSON reads it.
func JSONTypes() map[string]string {
	return map[string]string{
		"boolean": "true", "boolean false": "false", "int16": "-32768", "int32": "2147483647",
		"int64": "9223372036854775807", "int64 lowest": "-9223372036854775808",
		"float32": "0.1", "float32 NaN": "NaN", "float64": "0.30000000000000004", "float64 infinite": "-Infinity",
		"decimal": "-1234.50", "decimal NaN": "NaN", "decimal long": LongDecimal,
		"varchar": "Größe 😀", "varchar empty": "", "varchar awkward": AwkwardText, "varchar zero byte": "a\x00b",
		"bytea": "AP8nXAo=", "bytea empty": "", "jsonb": `{"a": "one", "b": [2, 3]}`,
		"date": "2021-04-01", "date far": "+12345-06-07", "date infinite": "infinity",
		"time": "12:34:56.789000", "time micros": "00:00:00.000001", "time 24:00": "24:00:00.000000",
		"timestamp": "2021-04-01 12:34:56.789000", "timestamp before 1970": "1969-12-31 23:59:59.999999", "timestamp infinite": "-infinity",
		"timestamptz": "2021-04-01T12:34:56.789000Z", "timestamptz micros": "2021-04-01T12:34:56.789012Z", "timestamptz infinite": "infinity",
		"interval": "P1Y2M3DT0H0M4.5S", "interval of mixed signs": "P0Y1M-2DT0H0M0S", "serial": "0x00000000000000ff",
		"int256": "-42", "int256 lowest": "-57896044618658097711785492504343953926634992332820282019728792003956564819968",
		"list": "[2 1 2]", "list empty": "[]", "list with NULL": "[1 <nil>]", "struct": "map[a:1 b:x]", "struct with NULL": "map[a:<nil> b:x]",
		"map": "map[k:1.5]", "vector": "[1.5 -2.0]", "variant": "AQAAAA==",
	}
}

// MessageTypes is JSONTypes as RisingWave spells values for Kafka and Redis, without a FORMAT clause.
func MessageTypes() map[string]string {
	types := JSONTypes()
	maps.Copy(types, map[string]string{
		"date": "737881", "date far": "4508711", "date infinite": Refused,
		"time": "45296789", "time micros": "0", "time 24:00": "86400000",
		"timestamp": "1617280496789", "timestamp before 1970": "-1", "timestamp infinite": Refused,
		"timestamptz": "2021-04-01 12:34:56.789000", "timestamptz micros": "2021-04-01 12:34:56.789012",
	})
	return types
}
