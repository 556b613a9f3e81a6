// Package catalog reads what the server knows about a table.
package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// Table is a table or a view, as far as the user's privileges show it.
type Table struct {
	// Engine is empty for a view.
	Engine        string
	Transactional bool
	Columns       []Column
	// Unique lists the unique indexes, the primary key first.
	Unique                     []Index
	Triggers, ReferencesItself bool
}

// Column is one of a table's.
type Column struct {
	Name string
	// Type is the bare name, such as "int", and Declared the whole, such as "int(10) unsigned".
	Type, Declared     string
	Charset, Collation string
	// Characters and Bytes bound a string.
	Characters, Bytes int64
	// Precision counts a number's digits or bits. Scale counts the digits after the point, also of a time; it
	// is -1 for a float that declares none.
	Precision, Scale    int
	Nullable, Generated bool
	// Required is whether an insert must give a value.
	Required bool
}

// Index is a unique index.
type Index struct {
	Name string
	// Columns has an empty name for an expression.
	Columns []string
	// Hashed is MariaDB's index for long values, which cannot find rows.
	Hashed bool
}

const (
	tableSQL = `SELECT t.ENGINE, e.TRANSACTIONS = 'YES' AND e.SAVEPOINTS = 'YES' FROM information_schema.TABLES t
		LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE WHERE t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ?`
	columnsSQL = `SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME, CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH,
		NUMERIC_PRECISION, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION), IS_NULLABLE, COLUMN_DEFAULT IS NULL, EXTRA, GENERATION_EXPRESSION
		FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`
	indexesSQL = `SELECT INDEX_NAME, COLUMN_NAME, INDEX_TYPE FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX`
	watchersSQL = `SELECT (SELECT COUNT(*) FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?),
		(SELECT COUNT(*) FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?
			AND REFERENCED_TABLE_SCHEMA = TABLE_SCHEMA AND REFERENCED_TABLE_NAME = TABLE_NAME)`
)

// Describe returns nil if the table does not exist, or the user has no privilege on it.
func Describe(tx *session.Tx, database, name string) (*Table, error) {
	rows, err := tx.Query(tableSQL, database, name)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	t := &Table{Engine: rows[0][0], Transactional: rows[0][1] == "1"}
	if rows, err = tx.Query(columnsSQL, database, name); err != nil {
		return nil, err
	}
	for _, row := range rows {
		t.Columns = append(t.Columns, columnOf(row))
	}
	if rows, err = tx.Query(indexesSQL, database, name); err != nil {
		return nil, err
	}
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			t.Unique = append(t.Unique, Index{Name: row[0], Hashed: row[2] == "HASH"})
		}
		last := &t.Unique[len(t.Unique)-1]
		last.Columns = append(last.Columns, row[1])
	}
	if rows, err = tx.Query(watchersSQL, database, name, database, name); err != nil {
		return nil, err
	}
	t.Triggers, t.ReferencesItself = rows[0][0] != "0", rows[0][1] != "0"
	return t, nil
}

func columnOf(row []string) Column {
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // NULL where it does not apply
		return n
	}
	c := Column{
		Name: row[0], Type: strings.ToLower(row[1]), Declared: row[2], Charset: row[3], Collation: row[4],
		Characters: number(row[5]), Bytes: number(row[6]), Precision: int(number(row[7])), Scale: int(number(cmp.Or(row[8], "-1"))),
		Nullable: row[9] == "YES", Generated: row[12] != "",
	}
	c.Required = !c.Nullable && !c.Generated && row[10] == "1" && !strings.Contains(row[11], "auto_increment")
	return c
}

// Column returns the column of a name, in which the server ignores case, or nil.
func (t *Table) Column(name string) *Column {
	at := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return nil
	}
	return &t.Columns[at]
}

// CheckEngine refuses a table in which a failed transaction could leave rows.
func (t *Table) CheckEngine() error {
	switch {
	case t.Engine == "":
		return abi.Errorf(abi.TargetMismatch, "it is a view, whose engine and indexes cannot be checked; name the table itself")
	case !t.Transactional:
		return abi.Errorf(abi.TargetMismatch, "its engine %s has no transactions; change it with ALTER TABLE ... ENGINE = InnoDB", t.Engine)
	}
	return nil
}

// CheckName refuses what the server does not take as the name of a database, a table or a column.
func CheckName(name string) error {
	if name == "" || len([]rune(name)) > 64 || strings.HasSuffix(name, " ") || strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xffff }) {
		return abi.Errorf(abi.InvalidConfig, "%.100q cannot be a name in MySQL, which has 1 to 64 characters from U+0001 to U+FFFF and no space at its end", name)
	}
	return nil
}

// Identify returns a text that is the same for a table by whichever address its server is reached, and those of
// the tables that its foreign keys refer to.
func Identify(tx *session.Tx, database, name string) (id string, refersTo []string, err error) {
	server, err := tx.Query("SELECT @@hostname, @@port, @@server_id, @@lower_case_table_names")
	if err != nil {
		return "", nil, err
	}
	spell := func(database, name string) string {
		table := session.Quote(database, name)
		if server[0][3] != "0" {
			table = strings.ToLower(table)
		}
		return "mysql:" + strings.Join(server[0][:3], "/") + "/" + table
	}
	parents, err := tx.Query(`SELECT DISTINCT REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND REFERENCED_TABLE_NAME IS NOT NULL AND @@foreign_key_checks`, database, name)
	for _, parent := range parents {
		refersTo = append(refersTo, spell(parent[0], parent[1]))
	}
	return spell(database, name), refersTo, err
}
