package apply

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// column pairs a column of the stream with that of the table.
type column struct {
	*catalog.Column
	codec *convert.Codec
	// at is the position in the stream.
	at    int
	isKey bool
	// collation is the one under which the key compares, as in catalog.Column.
	collation string
}

func (c *column) exact() bool { return c.codec.Exact && c.collation == "" }

// Plan is how the rows of one stream are written to the table as it is now.
type Plan struct {
	// Digest is the same for plans of one stream that take the same values.
	Digest string

	name    string
	table   *catalog.Table
	keyed   bool
	columns []*column
	// key is in the table's order, whatever the stream's.
	key []*column
	// scope is the predicate of a partial unique index, if rows outside it are not the stream's.
	scope string

	// copies is whether COPY does what INSERT would.
	copies bool
	// onConflict is whether INSERT ... ON CONFLICT can do an upsert.
	onConflict bool
	// merges is whether only the last change of each key matters: nothing watches the earlier ones,
	// and no row's fate depends on another's.
	merges bool
	// otherUnique is whether rows with different keys can collide.
	otherUnique bool
	fresh       fresh

	sql    statements
	arrays arrays
}

func newPlan(t *Target, stream *Stream) (*Plan, error) {
	table := t.table
	if !table.Stored() && table.Kind != "v" && table.Kind != "f" {
		return nil, errors.New("it is neither a table nor a view that can be written to")
	}
	p := &Plan{name: t.sql(), table: table, keyed: stream.Keyed}
	p.Digest = fmt.Sprintf("%.16x", sha256.Sum256([]byte(string(t.ZeroBytes)+string(t.described))))
	plain := table.Stored() && !table.Rules && !table.RowSecurity
	copies := plain
	p.merges = plain && !table.Triggers && !table.Referenced
	for at, f := range stream.Schema.Columns {
		c, err := pair(table, f, t.ZeroBytes)
		if err != nil {
			return nil, err
		}
		c.at, c.isKey = at, p.keyed && slices.Contains(stream.Schema.Key, at)
		if p.columns = append(p.columns, c); c.isKey {
			p.key = append(p.key, c)
		}
		copies = copies && c.codec.Direct
	}
	for _, c := range table.Columns {
		if c.Required && table.Stored() && !table.Triggers && !table.Rules && stream.Schema.Index(c.Name) < 0 {
			return nil, fmt.Errorf("column %s is NOT NULL without a default, and the stream does not have it", session.Quote(c.Name))
		}
	}
	if p.keyed {
		slices.SortFunc(p.key, func(a, b *column) int { return a.Number - b.Number })
		if err := errors.Join(p.chooseIndex(), p.checkKeyedAccess()); err != nil {
			return nil, err
		}
	}
	p.copies, p.fresh.possible = copies && !p.keyed, copies && p.merges && p.onConflict && p.scope == ""
	p.sql = p.statements()
	return p, nil
}

func pair(table *catalog.Table, f batch.Field, zeros convert.ZeroBytes) (*column, error) {
	name, c := session.Quote(f.Name), table.Column(f.Name)
	switch {
	case c == nil:
		for _, other := range table.Columns {
			if strings.EqualFold(other.Name, f.Name) {
				return nil, fmt.Errorf("column %s does not exist; names are taken as written, and there is a column %s", name, session.Quote(other.Name))
			}
		}
		return nil, fmt.Errorf("column %s does not exist; add it, or leave it out of the stream", name)
	case c.Generated:
		return nil, fmt.Errorf("column %s is generated and cannot be written; leave it out of the stream", name)
	case !c.CanInsert:
		return nil, fmt.Errorf("the role lacks the INSERT privilege on column %s", name)
	}
	codec, err := convert.New(f.Type, c.Type, zeros)
	if err != nil {
		return nil, fmt.Errorf("column %s of type %s: %w", name, c.Declared, err)
	}
	return &column{Column: c, codec: codec, collation: c.Collation}, nil
}

// chooseIndex finds the unique index that makes the key one. A view or a foreign table has none to
// show, so there the key is taken on trust.
func (p *Plan) chooseIndex() error {
	if !p.table.Stored() {
		return nil
	}
	var chosen *catalog.Index
	deferrable := false
	for i := range p.table.Indexes {
		index := &p.table.Indexes[i]
		if !index.Usable || !p.isKey(index.Columns) {
			continue
		}
		deferrable = deferrable || index.Deferrable
		if chosen == nil || chosen.Predicate != "" && index.Predicate == "" {
			chosen = index
		}
	}
	if chosen == nil {
		return fmt.Errorf("it has no primary key or unique index on exactly the sink's key (%s); add one, or change primary_key", names(p.key))
	}
	for _, k := range p.key {
		k.collation = chosen.Collations[slices.Index(chosen.Columns, k.Number)]
	}
	// A predicate on columns that the stream does not have, such as deleted_at IS NULL, sets other
	// people's rows apart. Under any other the stream's own rows can leave the index, and must still
	// be found by key.
	ownRowsLeave := slices.ContainsFunc(p.columns, func(c *column) bool { return chosen.Reads(c.Column) })
	if !ownRowsLeave {
		p.scope = chosen.Predicate
	}
	inherited := p.table.Children && p.table.Kind == "r"
	p.onConflict = !deferrable && !ownRowsLeave && !inherited && !p.table.Rules &&
		!slices.ContainsFunc(p.columns, func(c *column) bool { return !c.CanSelect }) // EXCLUDED needs SELECT
	p.otherUnique = len(p.table.Indexes) > 1 || p.table.ChildIndexes
	return nil
}

// watchesScope reports whether inserts return if their rows lie within scope. A rule may forbid that.
func (p *Plan) watchesScope() bool { return p.scope != "" && !p.table.Rules }

func (p *Plan) isKey(numbers []int) bool {
	return len(numbers) == len(p.key) && !slices.ContainsFunc(p.key, func(k *column) bool { return !slices.Contains(numbers, k.Number) })
}

func (p *Plan) checkKeyedAccess() error {
	for _, c := range p.columns {
		name := session.Quote(c.Name)
		switch {
		case c.isKey && !c.CanSelect:
			return fmt.Errorf("the role lacks the SELECT privilege on key column %s", name)
		case !c.isKey && !c.CanUpdate:
			return fmt.Errorf("the role lacks the UPDATE privilege on column %s", name)
		case !c.isKey && c.AlwaysIdentity:
			return fmt.Errorf("column %s is GENERATED ALWAYS and cannot be updated; make it GENERATED BY DEFAULT, or leave it out of the stream", name)
		}
	}
	if !p.table.CanDelete {
		return errors.New("the role lacks the DELETE privilege")
	}
	return nil
}

// explain has the server check each statement without running it. That finds what the catalog does
// not tell, such as a view that cannot be updated.
func (p *Plan) explain(tx *session.Tx) error {
	all := []statement{p.sql.insert}
	if p.keyed {
		all = []statement{p.sql.upsert, p.sql.remove, p.sql.duplicates}
		if !p.onConflict {
			all = append(all, p.sql.insert, p.sql.update, p.sql.absent)
		}
	}
	for _, s := range all {
		if s.text != "" {
			tx.Queue("EXPLAIN "+s.text, p.arrays.begin(s.columns).finish(), nil)
		}
	}
	return tx.Wait()
}
