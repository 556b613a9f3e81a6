package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// statement takes one array for each of its columns, however many rows there are. Unlike a
// temporary table, arrays need no privilege, no clean-up and no round trip of their own.
//
// In the SQL the table is t and the rows are u.
type statement struct {
	text    string
	columns []*column
}

type statements struct {
	copyInto                       string
	insert, upsert, update, remove statement
	// absent returns the positions, from 1, of the keys that are not in the table.
	absent statement
	// duplicates returns each position whose key came before, and the first position of that key.
	duplicates statement
}

func (p *Plan) statements() statements {
	into := p.name + " (" + names(p.columns) + ")"
	insert := fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
		p.name, names(p.columns), each(p.columns, ", ", (*column).value), source(p.columns))
	s := statements{copyInto: into, insert: statement{insert, p.columns}}
	if !p.keyed {
		return s
	}
	returning := ""
	if p.watchesScope() {
		returning = " RETURNING (" + p.scope + ") IS TRUE"
		s.insert.text += returning
	}
	numbered := "(SELECT row_number() OVER () AS \"$n\", * FROM " + source(p.key) + ") u"
	s.update = p.update(p.columns)
	s.remove = statement{fmt.Sprintf("DELETE FROM %s AS t USING %s WHERE %s", p.name, source(p.key), p.match()), p.key}
	s.absent = statement{fmt.Sprintf(`SELECT u."$n" FROM %s WHERE NOT EXISTS (SELECT FROM %s AS t WHERE %s)`, numbered, p.name, p.match()), p.key}
	s.duplicates = statement{fmt.Sprintf(`SELECT n, first FROM (SELECT u."$n" AS n, min(u."$n") OVER (PARTITION BY %s) AS first FROM %s) d WHERE n <> first`,
		each(p.key, ", ", (*column).keyValue), numbered), p.key}
	if p.onConflict {
		scope, action := "", "NOTHING"
		if p.scope != "" {
			scope = " WHERE " + p.scope
		}
		if set := assignments(p.columns, func(c *column) string { return "EXCLUDED." + c.name() }); set != "" {
			action = "UPDATE SET " + set
		}
		s.upsert = statement{fmt.Sprintf("%s ON CONFLICT (%s)%s DO %s%s", insert, names(p.key), scope, action, returning), p.columns}
	}
	return s
}

// update sets columns, which include the key. Its text is empty if there is nothing to set.
func (p *Plan) update(columns []*column) statement {
	set := assignments(columns, (*column).value)
	if set == "" {
		return statement{}
	}
	return statement{fmt.Sprintf("UPDATE %s AS t SET %s FROM %s WHERE %s", p.name, set, source(columns), p.match()), columns}
}

// assignments leaves a key column alone unless an equal key can look different, as in citext.
func assignments(columns []*column, value func(*column) string) string {
	set := slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.isKey && (c.exact() || !c.CanUpdate) })
	return each(set, ", ", func(c *column) string { return c.name() + " = " + value(c) })
}

func (p *Plan) match() string {
	match := each(p.key, " AND ", func(c *column) string {
		stored := "t." + c.name()
		if c.Type.Domain {
			stored = cast(stored, c.Type.SQL())
		}
		return stored + " " + c.Type.Equals + " " + c.keyValue()
	})
	if p.scope != "" {
		match += " AND (" + p.scope + ")"
	}
	return match
}

// source unnests the parameters side by side. The sub-selects hide their length from the planner,
// which so looks each key up in the index instead of reading the whole table for every statement.
func source(columns []*column) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = fmt.Sprintf("unnest((SELECT $%d::%s[])) AS %s", i+1, c.codec.Wire.Name, c.alias())
	}
	return "(SELECT " + strings.Join(parts, ", ") + ") u"
}

func (c *column) name() string { return session.Quote(c.Name) }

func (c *column) alias() string { return fmt.Sprintf(`"$%d"`, c.at) }

// value leaves the modifier and the domain to the assignment, which refuses what a cast would cut.
func (c *column) value() string { return cast("u."+c.alias(), c.Type.SQL()) }

// heldValue is the value as the column would hold it, rounded to its precision.
func (c *column) heldValue() string {
	if c.Type.Modifier < 0 || convert.CastTruncates(c.Type) {
		return c.value()
	}
	return cast(cast(c.value(), c.Declared), c.Type.SQL())
}

func (c *column) keyValue() string { return c.collate(c.heldValue()) }

func (c *column) collate(value string) string {
	switch {
	case c.collation != "":
		return "(" + value + " COLLATE " + c.collation + ")"
	case c.Collation != "":
		return "(" + value + ` COLLATE "C")` // the index tells apart what the column would not
	}
	return value
}

func cast(value, to string) string { return "CAST(" + value + " AS " + to + ")" }

func names(columns []*column) string { return each(columns, ", ", (*column).name) }

func each(columns []*column, separator string, text func(*column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = text(c)
	}
	return strings.Join(parts, separator)
}
