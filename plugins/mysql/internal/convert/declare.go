package convert

import (
	"fmt"
	"math"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
)

// fixedTypes are the columns that are created for the kinds whose size is bounded.
var fixedTypes = map[batch.Kind]catalog.Column{
	batch.Boolean:     {Type: "tinyint", Declared: "BOOLEAN"},
	batch.Int16:       {Type: "smallint", Declared: "SMALLINT"},
	batch.Int32:       {Type: "int", Declared: "INT"},
	batch.Int64:       {Type: "bigint", Declared: "BIGINT"},
	batch.Serial:      {Type: "bigint", Declared: "BIGINT"},
	batch.Float32:     {Type: "float", Declared: "FLOAT", Scale: -1},
	batch.Float64:     {Type: "double", Declared: "DOUBLE", Scale: -1},
	batch.Decimal:     {Type: "decimal", Declared: "DECIMAL(65,30)", Precision: 65, Scale: 30},
	batch.Date:        {Type: "date", Declared: "DATE"},
	batch.Time:        {Type: "time", Declared: "TIME(6)", Scale: 6},
	batch.Timestamp:   {Type: "datetime", Declared: "DATETIME(6)", Scale: 6},
	batch.Timestamptz: {Type: "datetime", Declared: "DATETIME(6)", Scale: 6},
	batch.Int256:      {Type: "varchar", Declared: "VARCHAR(78) CHARACTER SET ascii", Characters: 78, Bytes: 78},
	batch.Interval:    {Type: "varchar", Declared: "VARCHAR(78) CHARACTER SET ascii", Characters: 78, Bytes: 78},
}

// Declare returns the type to create for a column outside the key.
func Declare(kind batch.Kind) string {
	switch fixed, ok := fixedTypes[kind]; {
	case ok:
		return fixed.Declared
	case kind == batch.Varchar:
		return "LONGTEXT CHARACTER SET utf8mb4"
	case isBinary(kind):
		return "LONGBLOB"
	}
	return "JSON"
}

// DeclareKey returns the type to create for a key column. Those without a bound of their own share what
// is left of InnoDB's longest key. Text gets the collation under which only equal texts are equal.
func DeclareKey(schema *batch.Schema, column int, mariaDB bool) string {
	kind := schema.Columns[column].Kind
	if fixed, ok := fixedTypes[kind]; ok {
		return fixed.Declared
	}
	room, sharing := 3072, 0
	for _, at := range schema.Key {
		if _, ok := fixedTypes[schema.Columns[at].Kind]; ok {
			room -= 80
		} else {
			sharing++
		}
	}
	switch {
	case isBinary(kind):
		return fmt.Sprintf("VARBINARY(%d)", room/sharing)
	case mariaDB:
		return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_nopad_bin", room/sharing/4)
	}
	return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_0900_bin", room/sharing/4)
}

// Default spells a value, which is not NULL, as the default of the column that Declare makes for it. DDL
// takes no arguments, so a string goes as hex digits. A long type's default must be an expression.
func Default(c *batch.Column, i int, o Options) (string, error) {
	from, spelling := c.Field().Type, "_utf8mb4 x'%x'"
	to, fixed := fixedTypes[from.Kind]
	if !fixed {
		to, spelling = catalog.Column{Type: "longtext", Characters: math.MaxUint32, Bytes: math.MaxUint32}, "(CONVERT(x'%x' USING utf8mb4))"
	}
	if isBinary(from.Kind) {
		to.Type, spelling = "longblob", "(x'%x')"
	}
	var p Params
	f, err := For(from, &to, o)
	if err == nil {
		err = f(&p, c, i)
	}
	if err != nil {
		return "", err
	}
	if text, ok := p.Values[0].(string); ok {
		return fmt.Sprintf(spelling, text), nil
	}
	return fmt.Sprint(p.Values[0]), nil
}

// StreamKind returns the kind that suits a column best.
func StreamKind(c *catalog.Column) batch.Kind {
	switch c.Type {
	case "tinyint", "year":
		if c.Declared == "tinyint(1)" {
			return batch.Boolean
		}
		return batch.Int16
	case "smallint", "mediumint":
		return batch.Int32
	case "int", "bigint", "bit":
		if c.Type == "int" && !unsigned(c) {
			return batch.Int32
		} else if c.Type == "bigint" && unsigned(c) || c.Declared == "bit(64)" {
			return batch.Decimal
		}
		return batch.Int64
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return batch.Bytea
	}
	kind, ok := map[string]batch.Kind{
		"decimal": batch.Decimal, "float": batch.Float32, "double": batch.Float64, "json": batch.JSONB,
		"date": batch.Date, "time": batch.Time, "datetime": batch.Timestamp, "timestamp": batch.Timestamptz,
	}[c.Type]
	if !ok {
		return batch.Varchar
	}
	return kind
}
