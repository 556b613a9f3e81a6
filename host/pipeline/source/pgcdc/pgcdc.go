// Package pgcdc is the source postgres-cdc: a snapshot of some tables, and then their changes from
// logical replication.
//
// The slot is made first, so the stream has every transaction that a snapshot can lack. Each split of a
// table is read in a transaction of its own, and committed together with that transaction's snapshot. A
// change is dropped exactly if its transaction was visible to the split that its key lies in. No LSN can
// decide that, since a commit is in the log before it is visible.
package pgcdc

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

// Kind is the source.
var Kind = source.Kind{
	Name: "postgres-cdc",
	Properties: append(pgconnect.Properties("5432"), []abi.Property{
		{Name: "table.name", Aliases: []string{"table"}, Required: true,
			Description: `The tables, separated by commas: NAME or SCHEMA.NAME, as written, in "double quotes" if a name has a comma or a dot.`},
		{Name: "slot.name", Description: "The replication slot, which is created if it is missing. By default it is named after the pipeline."},
		{Name: "publication.name", Description: "The publication, which is created if it is missing. By default it is named like the default slot."},
		{Name: "backfill.parallelism", Type: abi.IntProperty, Min: new(int64(1)), Max: new(int64(256)), Description: "How many splits are read at once; task.count if not given."},
		{Name: "backfill.num_rows_per_split", Type: abi.IntProperty, Default: "100000", Min: new(int64(1)), Max: new(int64(1 << 40)), Description: "About how many rows a split has."},
		{Name: "backfill.split_pk_column_index", Type: abi.IntProperty, Default: "0", Min: new(int64(0)), Max: new(int64(31)),
			Description: "The column of the key that splits are ranges of, counting from 0. An index should start with it."},
		{Name: "backfill.as_even_splits", Type: abi.BoolProperty, Default: "true", Description: "Cut an integer column into equal ranges, unless its values are sparse or repeat, without walking the index."},
		{Name: "backfill.split_pause", Type: abi.DurationProperty, Default: "0", Description: "The pause after each bound that walking the index has found, to spare the server."},
		{Name: "on_truncate", Values: []string{"apply", "ignore"}, Default: "apply", Description: "Whether TRUNCATE empties the target, which stops a sink that cannot do that, or is passed over."},
		{Name: "text_columns", Description: "Columns, separated by commas, that are passed on as the text that Postgres writes, whatever their type."},
	}...),
	Place:   append(slices.Clone(pgconnect.Place), "table.name"),
	Format:  1,
	Open:    open,
	Offsets: offsets,
	Release: release,
}

// config is what the properties come to.
type config struct {
	tables            []name
	slot, publication string
	// own is the name of a slot or publication that no one else has a claim to.
	own            string
	readers        int
	rowsPerSplit   int64
	splitColumn    int
	even           bool
	pause          time.Duration
	ignoreTruncate bool
	textColumns    []string
}

// name is a table's.
type name struct{ schema, table string }

func (n name) String() string { return n.schema + "." + n.table }

func (n name) sql() string { return pgconnect.Quote(n.schema, n.table) }

var (
	slotPattern = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)
	notInSlot   = regexp.MustCompile(`[^a-z0-9_]+`)
	// namePart is a name in quotes or up to the next separator, and that separator.
	namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"\s*|([^.,]+))([.,]|$)`)
)

func readConfig(env *source.Env) (c config, err error) {
	p := env.Properties
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(p[name], 10, 64)
		return n
	}
	stem := notInSlot.ReplaceAllString(strings.ToLower(env.Pipeline), "_")
	c = config{
		slot: p["slot.name"], publication: p["publication.name"], own: "sinkhost_" + stem[:min(len(stem), 40)] + "_" + env.ID[:12],
		readers: int(number("backfill.parallelism")), rowsPerSplit: number("backfill.num_rows_per_split"),
		splitColumn: int(number("backfill.split_pk_column_index")), even: p["backfill.as_even_splits"] == "true",
		pause: time.Duration(number("backfill.split_pause")) * time.Millisecond, ignoreTruncate: p["on_truncate"] == "ignore" || env.Sink.IgnoresDeletes,
	}
	for _, chosen := range []*string{&c.slot, &c.publication} {
		if *chosen == "" {
			*chosen = c.own
		}
	}
	for column := range strings.SplitSeq(p["text_columns"], ",") {
		c.textColumns = append(c.textColumns, strings.TrimSpace(column))
	}
	if !slotPattern.MatchString(c.slot) {
		return c, source.Bad("slot.name", "a slot's name has up to 63 lower-case letters, digits and _")
	} else if len(c.publication) > 63 || strings.ContainsRune(c.publication, 0) {
		return c, source.Bad("publication.name", "a name has at most 63 bytes, none of them zero")
	}
	c.tables, err = parseNames(p["table.name"], p["schema.name"])
	return c, err
}

func parseNames(list, schema string) (names []name, err error) {
	var parts []string
	for list != "" {
		found := namePart.FindStringSubmatch(list)
		if found == nil || found[1]+strings.TrimSpace(found[2]) == "" || strings.ContainsRune(found[0]+schema, 0) || found[3] == "." && (len(parts) > 0 || found[0] == list) {
			return nil, source.Bad("table.name", `cannot read %.60q; write NAME or SCHEMA.NAME, with commas between tables`, list)
		}
		parts, list = append(parts, strings.ReplaceAll(found[1], `""`, `"`)+strings.TrimSpace(found[2])), list[len(found[0]):]
		if found[3] == "." {
			continue
		}
		next := name{schema, parts[len(parts)-1]}
		if len(parts) == 2 {
			next.schema = parts[0]
		}
		if slices.ContainsFunc(names, func(n name) bool { return n.String() == next.String() }) {
			return nil, source.Bad("table.name", "%s is named twice", next)
		}
		names, parts = append(names, next), nil
	}
	return names, nil
}

// cdc is the open source.
type cdc struct {
	config
	env     *source.Env
	control *session
	system  string
	// place starts the ids of the database's tables.
	place string
	// tables are as they were found in the catalog, with the columns of the stored positions.
	tables []*table
	types  typeCache
	// confirmed is the position of the stream that is committed.
	confirmed confirmation
}

func open(ctx context.Context, env *source.Env, stored source.Positions) (_ source.Source, err error) {
	c := &cdc{env: env, control: &session{env: env}}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.config, err = readConfig(env); err != nil {
		return nil, err
	}
	at, err := decode(stored)
	if err != nil {
		return nil, err
	}
	if err := c.checkServer(ctx, at.stream); err != nil {
		return nil, err
	}
	for _, n := range c.config.tables {
		t, err := c.describe(ctx, n, at.tables[n.String()])
		if err != nil {
			return nil, err
		}
		c.tables = append(c.tables, t)
	}
	if _, _, err := c.checkPublication(ctx, at); err != nil {
		return nil, err
	}
	c.confirmed.init(at.stream.LSN)
	return c, c.checkSlot(ctx, at.stream)
}

func (c *cdc) Close() { c.control.close() }

func (c *cdc) Tables() (tables []source.Table) {
	for _, t := range c.tables {
		changes := abi.Upsert
		if t.full {
			changes = abi.Retract
		}
		tables = append(tables, source.Table{
			Namespace: t.schema, Name: t.table, Schema: c.schemaOf(t.layout), Changes: changes,
			InOrder: !t.deferrable && len(t.Key) > 0 && len(c.env.Sink.Key) == 0, ID: c.place + oidText(t.OID),
		})
	}
	return tables
}

// recheckEvery is how often a stream's tables and publication are looked at. Nothing in the stream says
// that a table was dropped, or is no longer published.
const recheckEvery = 10 * time.Second

// Plan also makes the publication, the slot and the splits, which thus wait until the sinks are open.
func (c *cdc) Plan(ctx context.Context, positions source.Positions) (plan source.Plan, err error) {
	at, err := decode(positions)
	if err == nil {
		err = c.prepare(ctx, at)
	}
	if err != nil {
		return plan, err
	}
	for _, t := range c.tables {
		if _, cut := at.backfills[t.String()]; !cut {
			if err := c.cut(ctx, t, at); err != nil {
				return plan, err
			}
		}
		for i, s := range at.splits[t.String()] {
			if s.Snapshot == "" {
				plan.Partitions = append(plan.Partitions, splitName(t.String(), i))
			}
		}
	}
	if plan.Tasks = c.readers; len(plan.Partitions) == 0 {
		plan = source.Plan{Partitions: []string{streamName}, Tasks: 1, Refresh: recheckEvery}
	}
	return plan, nil
}

func (c *cdc) Read(ctx context.Context, partitions []string, from source.Positions, out source.Output) error {
	at, err := decode(from)
	if err != nil {
		return err
	} else if partitions[0] == streamName {
		return c.follow(ctx, at, out)
	}
	return c.backfill(ctx, partitions, at, out)
}

func (c *cdc) Progress(ctx context.Context, positions source.Positions) (source.Progress, error) {
	at, err := decode(positions)
	if err != nil {
		return source.Progress{}, err
	}
	left := map[string]int64{}
	for _, t := range c.tables {
		backfill, cut := at.backfills[t.String()]
		if !cut {
			return source.Progress{}, abi.Errorf(abi.Retryable, "the splits are not known yet")
		}
		for i, s := range at.splits[t.String()] {
			if s.Snapshot == "" {
				left[splitName(t.String(), i)] = backfill.Rows / int64(backfill.Splits)
			}
		}
	}
	if len(left) > 0 {
		return source.Progress{Phase: "snapshot", Unit: source.Records, Lag: left, Ends: true}, nil
	}
	end, err := c.control.lsn(ctx, flushedLSN)
	return source.Progress{Phase: "stream", Unit: source.Bytes, Lag: map[string]int64{streamName: int64(max(end, at.stream.LSN) - at.stream.LSN)}}, err
}
