package apply

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/plugins/mysql/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// maxPlaceholders is the protocol's limit for one statement.
const maxPlaceholders = 65535

// statement is SQL for any number of rows. It is only ever made for a power of two, so that a few
// prepared forms serve every batch.
type statement struct {
	head, row, joint, tail string
	// columns are those of one row's arguments.
	columns []*column
	// maxRows is the size beyond which the server gains nothing.
	maxRows int
	texts   map[int]string
}

func (s *statement) sql(rows int) string {
	if s.texts[rows] == "" {
		if s.texts == nil {
			s.texts = map[int]string{}
		}
		s.texts[rows] = s.head + s.row + strings.Repeat(s.joint+s.row, rows-1) + s.tail
	}
	return s.texts[rows]
}

// mostRows returns how many rows one execution can take.
func (s *statement) mostRows() int { return powerOfTwo(min(s.maxRows, maxPlaceholders/len(s.columns))) }

// powerOfTwo rounds down.
func powerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

func joined(columns []*column, joint string, spell func(*column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = spell(c)
	}
	return strings.Join(parts, joint)
}

func quoted(c *column) string { return c.sql }

func (p *Plan) insertStatement(tail string) *statement {
	return &statement{
		head: "INSERT INTO " + p.name + " (" + joined(p.columns, ", ", quoted) + ") VALUES ",
		row:  "(?" + strings.Repeat(",?", len(p.columns)-1) + ")", joint: ",", tail: tail, columns: p.columns, maxRows: 1024,
	}
}

// onDuplicate makes an upsert of an insert. The server takes that path when any unique index collides,
// and would overwrite a row of another key. So the first assignment overflows, and fails the statement,
// unless the row that was hit has our key. That holds whatever indexes the table has or gets.
func (p *Plan) onDuplicate() string {
	first := p.key[0]
	same := joined(p.key, " AND ", func(c *column) string { return c.sql + " <=> VALUES(" + c.sql + ")" })
	clause := " ON DUPLICATE KEY UPDATE " + first.sql + " = IF(~0 + (NOT (" + same + ")), VALUES(" + first.sql + "), NULL)"
	for _, c := range p.columns {
		// A key's spelling may change under a collation.
		if c != first && (!c.isKey || convert.Collated(c.Column)) {
			clause += ", " + c.sql + " = VALUES(" + c.sql + ")"
		}
	}
	return clause
}

// hitOtherRow reports whether a failure is the one that onDuplicate provokes.
func hitOtherRow(err error) bool {
	return session.Code(err) == session.CodeOverflow && strings.Contains(err.Error(), "~")
}

func (p *Plan) matchesKey() string {
	return joined(p.key, " AND ", func(c *column) string { return c.sql + " = " + convert.Placeholder(c.Column) })
}

// removeStatement stays below the lengths at which the optimizers stop using the index for a list.
func (p *Plan) removeStatement() *statement {
	s := &statement{head: "DELETE FROM " + p.name + " WHERE ", row: "(" + p.matchesKey() + ")", joint: " OR ", columns: p.key, maxRows: 128}
	if only := p.key[0]; len(p.key) == 1 {
		s.head, s.row, s.joint, s.tail, s.maxRows = s.head+only.sql+" IN (", convert.Placeholder(only.Column), ",", ")", 512
	}
	return s
}

// patchStatement updates some columns of one row.
func (p *Plan) patchStatement(changed []*column) *statement {
	return &statement{
		head:    "UPDATE " + p.name + " SET " + joined(changed, ", ", func(c *column) string { return c.sql + " = ?" }) + " WHERE " + p.matchesKey(),
		columns: slices.Concat(changed, p.key), maxRows: 1,
	}
}

// weightStatement returns for each text the bytes by which the column's collation compares it. The inner
// conversion keeps MySQL from refusing a whole statement for one text; the write or the delete refuses that.
func weightStatement(c *column) *statement {
	return &statement{
		head: "SELECT ", row: "WEIGHT_STRING(CONVERT(CONVERT(? USING utf8mb4) USING " + session.Quote(c.Charset) + ") COLLATE " + session.Quote(c.Collation) + ")",
		joint: ",", columns: []*column{c}, maxRows: 256,
	}
}
