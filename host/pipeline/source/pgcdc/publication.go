package pgcdc

import (
	"context"
	"strings"

	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

// checkPublication returns the statements that would make it publish the tables, where that is ours to do.
// Seen has the positions that are missing for tables which it does publish.
func (c *cdc) checkPublication(ctx context.Context, at *positions) (statements []string, seen source.Positions, err error) {
	seen = source.Positions{}
	publication, doing := pgconnect.Quote(c.publication), "looking at publication "+c.publication
	found, err := c.control.one(ctx, doing, `SELECT pubinsert AND pubupdate AND pubdelete, pubtruncate, oid || '/' || xmin FROM pg_publication WHERE pubname = $1`, c.publication)
	switch {
	case err != nil:
		return nil, nil, err
	case found == nil && at.stream.LSN != 0:
		return nil, nil, mismatch("publication %s is gone; %s", c.publication, startOver)
	case found != nil && (!found.yes(0) || !found.yes(1) && !c.ignoreTruncate):
		return nil, nil, mismatch("publication %s leaves out some kinds of change; run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate')", c.publication, publication)
	}
	var missing []string
	for _, t := range c.tables {
		// The two columns that older servers lack are read through JSON.
		listed, err := c.control.one(ctx, doing, `SELECT to_regclass($2)::oid, p.tablename IS NOT NULL, to_jsonb(p)->>'rowfilter' IS NOT NULL OR EXISTS (
				SELECT FROM pg_publication_rel r JOIN pg_publication u ON u.oid = r.prpubid
				WHERE u.pubname = $1 AND r.prrelid = to_regclass($2) AND to_jsonb(r)->>'prattrs' IS NOT NULL),
				(SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($2)),
				(SELECT r.oid FROM pg_publication_rel r JOIN pg_publication u ON u.oid = r.prpubid WHERE u.pubname = $1 AND r.prrelid = to_regclass($2))
			FROM (SELECT) one LEFT JOIN pg_publication_tables p ON p.pubname = $1 AND p.schemaname = $3 AND p.tablename = $4`,
			c.publication, t.sql(), t.schema, t.table)
		// These change with any ALTER that could keep a change out of the stream, also one that is undone.
		switch version, known := found.text(2)+"/"+listed.text(4), at.published[t.String()]; {
		case err != nil:
			return nil, nil, err
		case listed.number(0) != int64(t.OID):
			return nil, nil, replaced(t.name)
		case listed.yes(2):
			return nil, nil, mismatch("publication %s has a row filter or a column list for table %s, and the snapshot would not; leave publication.name out", c.publication, t)
		case listed.yes(1) && known == "":
			seen[publishedPrefix+t.String()] = encode(version)
		case listed.yes(1) && known != version:
			return nil, nil, mismatch("publication %s was altered since the pipeline began, and may have left out changes of table %s; %s, or if it has not, go on with reset-offsets publication=accept", c.publication, t, startOver)
		case listed.yes(1):
		case at.tables[t.String()] != nil:
			return nil, nil, mismatch("publication %s no longer publishes table %s, so changes are missing; publish it again, and %s", c.publication, t, startOver)
		case found != nil && c.publication != c.own && t.partitioned:
			return nil, nil, mismatch("publication %s does not publish the partitioned table %s under that name; add the table to it, and run ALTER PUBLICATION %s SET (publish_via_partition_root = true)", c.publication, t, publication)
		case found != nil && c.publication != c.own:
			return nil, nil, mismatch("publication %s does not publish table %s; run ALTER PUBLICATION %s ADD TABLE %s", c.publication, t, publication, t.sql())
		case !listed.yes(3):
			return nil, nil, mismatch("only the owner of table %s can publish it; have the owner create a publication WITH (publish_via_partition_root = true), and name that in publication.name", t)
		default:
			missing = append(missing, t.from())
		}
	}
	if tables := strings.Join(missing, ", "); found == nil {
		statements = append(statements, "CREATE PUBLICATION "+publication+" FOR TABLE "+tables+" WITH (publish_via_partition_root = true)")
	} else if tables != "" {
		statements = append(statements, "ALTER PUBLICATION "+publication+" ADD TABLE "+tables)
	}
	return statements, seen, nil
}
