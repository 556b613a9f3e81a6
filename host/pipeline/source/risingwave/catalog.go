package risingwave

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// relation is a table or a materialized view.
type relation struct {
	id         int64
	appendOnly bool
	schema     batch.Schema
}

// find returns an object of the session's schema from one of the catalog's tables, or nil.
func (s *session) find(ctx context.Context, catalog, name string) (object map[string]string, id int64, err error) {
	rows, err := s.query(ctx, "reading the catalog", fmt.Sprintf(
		"SELECT o.* FROM rw_catalog.%s o JOIN rw_catalog.rw_schemas s ON s.id = o.schema_id WHERE s.name = %s AND o.name = %s", catalog, literal(s.schema), literal(name)))
	if err != nil || len(rows) == 0 {
		return nil, 0, err
	}
	id, err = strconv.ParseInt(rows[0]["id"], 10, 64)
	return rows[0], id, err
}

func (s *session) findTable(ctx context.Context) (r relation, err error) {
	var object map[string]string
	for _, catalog := range []string{"rw_tables", "rw_materialized_views"} {
		if object == nil && err == nil {
			object, r.id, err = s.find(ctx, catalog, s.table)
		}
	}
	if err != nil {
		return r, err
	} else if object == nil {
		return r, source.Bad("table.name", "there is no table or materialized view %s that the user may read; names are taken as written", pgconnect.Quote(s.schema, s.table))
	}
	r.appendOnly = object["append_only"] == "t"
	columns, err := s.query(ctx, "reading the catalog", fmt.Sprintf(
		`SELECT name, data_type, is_hidden, is_primary_key FROM rw_catalog.rw_columns WHERE relation_id = %d ORDER BY "position"`, r.id))
	if err != nil {
		return r, err
	}
	hiddenKey := false
	for _, column := range columns {
		inKey := column["is_primary_key"] == "t"
		if column["is_hidden"] == "t" {
			hiddenKey = hiddenKey || inKey
			continue
		} else if inKey {
			r.schema.Key = append(r.schema.Key, len(r.schema.Columns))
		}
		r.schema.Columns = append(r.schema.Columns, batch.Field{Name: column["name"], Type: typeNamed(column["data_type"])})
	}
	if hiddenKey { // the rest of the key is not unique
		r.schema.Key = nil
	}
	if err := r.schema.Validate(); err != nil {
		return r, source.Bad("table.name", "%w", err)
	}
	return r, nil
}

func typeNamed(name string) batch.Type {
	if t, known := textvalue.TypeNamed(name); known {
		return t
	} else if name == "rw_int256" {
		return batch.Type{Kind: batch.Decimal}
	}
	return batch.Type{Kind: batch.Varchar}
}

const identifier = `("(?:[^"]|"")*"|[^\s".]+)`

// subscribed finds the last two parts of the table's name in a subscription's definition.
var subscribed = regexp.MustCompile(`(?i) FROM (?:(?:` + identifier + `\.)??` + identifier + `\.)?` + identifier + ` WITH \([^"]*$`)

// spells reports whether an identifier of SQL is a name.
func spells(identifier, name string) bool {
	return identifier == pgconnect.Quote(name) || identifier[0] != '"' && strings.ToLower(identifier) == name
}

// subscribe returns the subscription's id, which must be the expected one unless that is 0. Only then is
// a missing one created: a new one starts empty, and a cursor on it would skip without a word.
func (s *session) subscribe(ctx context.Context, expected int64) (int64, error) {
	name := pgconnect.Quote(s.schema, s.subscription)
	object, id, err := s.find(ctx, "rw_subscriptions", s.subscription)
	switch from := subscribed.FindStringSubmatch(object["definition"]); {
	case err != nil:
		return 0, err
	case from != nil && (!spells(from[3], s.table) || from[2] != "" && !spells(from[2], s.schema)):
		return 0, source.Bad("subscription.name", "%s is a subscription to %s, not to %s", name, strings.TrimPrefix(from[2]+"."+from[3], "."), pgconnect.Quote(s.schema, s.table))
	case expected != 0 && id != expected:
		return 0, abi.Errorf(abi.TargetMismatch, "the subscription that the pipeline was reading is gone, and %s does not have the changes that it kept. %s", name, goOn)
	case object != nil || s.env.Check:
		return id, nil
	}
	millis, _ := strconv.ParseInt(s.env.Properties["retention"], 10, 64)
	create := fmt.Sprintf("CREATE SUBSCRIPTION %s FROM %s WITH (retention = '%d seconds')", name, pgconnect.Quote(s.schema, s.table), (millis+999)/1000)
	if _, err := s.query(ctx, "creating the subscription "+name, create); err != nil {
		return 0, err
	}
	if object, id, err = s.find(ctx, "rw_subscriptions", s.subscription); err == nil && object == nil {
		err = abi.Errorf(abi.Retryable, "the subscription %s was created and is not in the catalog", name)
	}
	return id, err
}

func keyNames(schema *batch.Schema) (names []string) {
	for _, i := range schema.Key {
		names = append(names, schema.Columns[i].Name)
	}
	return names
}

// alteration returns what leads from one schema to another, if only columns were added or dropped.
func alteration(from, to *batch.Schema) (change abi.Alteration, err error) {
	const remedy = "only added and dropped columns can be followed. Change and empty the target, and " + startOver
	if !slices.Equal(keyNames(from), keyNames(to)) {
		return change, abi.Errorf(abi.TargetMismatch, "the source's key has changed from %q to %q; %s", keyNames(from), keyNames(to), remedy)
	}
	for _, column := range from.Columns {
		if i := to.Index(column.Name); i < 0 {
			change.Drop = append(change.Drop, column.Name)
		} else if now := to.Columns[i].Type; now.String() != column.Type.String() {
			return change, abi.Errorf(abi.TargetMismatch, "the source's column %q has changed from %s to %s; %s", column.Name, column.Type, now, remedy)
		}
	}
	var kept []string
	for _, column := range to.Columns {
		if from.Index(column.Name) < 0 {
			change.Add = append(change.Add, column)
		} else {
			kept = append(kept, column.Name)
		}
	}
	if !slices.IsSortedFunc(kept, func(a, b string) int { return from.Index(a) - from.Index(b) }) {
		return change, abi.Errorf(abi.TargetMismatch, "the source's columns have changed their order, so one was dropped and added again; %s", remedy)
	}
	return change, nil
}
