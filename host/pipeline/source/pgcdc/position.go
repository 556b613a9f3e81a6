package pgcdc

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// The positions are the stream's, and for each table its layout, the version of its publication, its backfill and that one's splits.
const (
	streamName      = "stream"
	layoutPrefix    = "table/"
	backfillPrefix  = "backfill/"
	publishedPrefix = "published/"
	splitPrefix     = "split/"
)

// lsn is a place in the server's log, which JSON spells as Postgres does.
type lsn pglogrepl.LSN

func (l lsn) String() string { return pglogrepl.LSN(l).String() }

func (l lsn) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l *lsn) UnmarshalText(text []byte) error {
	high, low, _ := strings.Cut(string(text), "/")
	upper, errHigh := strconv.ParseUint(high, 16, 32)
	lower, errLow := strconv.ParseUint(low, 16, 32)
	if *l = lsn(upper<<32 | lower); errHigh != nil || errLow != nil {
		return fmt.Errorf("%.40q is not an LSN such as 16/B374D848", text)
	}
	return nil
}

type streamPosition struct {
	// LSN is where the next transaction's commit can be. It is 0 before the slot is known.
	LSN    lsn    `json:"lsn"`
	System string `json:"system"`
	Slot   string `json:"slot"`
	// WholeUntil is how far updates must be whole rows, because the target lacks a row that is removed by then.
	WholeUntil lsn `json:"whole_until,omitzero"`
}

// layout is a table as of the stream's position.
type layout struct {
	OID     uint32   `json:"oid"`
	Columns []column `json:"columns"`
	Key     []string `json:"key,omitempty"`
}

type column struct {
	batch.Field
	// Number is pg_attribute.attnum, or 0 if the column was gone before it could be looked up.
	Number   int    `json:"number"`
	TypeID   uint32 `json:"type_oid"`
	Modifier int32  `json:"modifier"`
	// written is the transaction that last changed it in the catalog.
	written uint32
}

func (l layout) index(name string) int {
	return slices.IndexFunc(l.Columns, func(c column) bool { return c.Name == name })
}

// backfill is stored together with its splits, and is all that is left of them once it is finished.
type backfill struct {
	Column string `json:"column,omitempty"`
	Splits int    `json:"splits"`
	// Rows is an estimate.
	Rows     int64 `json:"rows"`
	Finished bool  `json:"finished"`
}

// split is the keys from its own bound up to the next split's. The first has none.
type split struct {
	From *string `json:"from,omitempty"`
	// Snapshot is the one that it was read in, and is empty until then. Each transaction that is visible
	// there has committed before LSN.
	Snapshot string `json:"snapshot,omitempty"`
	LSN      lsn    `json:"lsn,omitzero"`
}

func splitName(table string, i int) string { return table + "#" + strconv.Itoa(i) }

// positions is source.Positions, read. Its maps are by table.
type positions struct {
	stream    streamPosition
	tables    map[string]*layout
	published map[string]string
	backfills map[string]backfill
	splits    map[string][]split
}

func decode(stored source.Positions) (at *positions, err error) {
	at = &positions{published: map[string]string{}, tables: map[string]*layout{}, backfills: map[string]backfill{}, splits: map[string][]split{}}
	read := func(name string, into any) {
		if json.Unmarshal([]byte(stored[name]), into) != nil && err == nil {
			err = abi.Errorf(abi.InvalidConfig, "the position %q in the journal is missing or damaged; start over with a reset", name)
		}
	}
	for name := range stored {
		if name == streamName {
			read(name, &at.stream)
		} else if table, ok := strings.CutPrefix(name, layoutPrefix); ok {
			at.tables[table] = &layout{}
			read(name, at.tables[table])
		} else if table, ok := strings.CutPrefix(name, publishedPrefix); ok {
			var version string
			read(name, &version)
			at.published[table] = version
		} else if table, ok := strings.CutPrefix(name, backfillPrefix); ok {
			var b backfill
			read(name, &b)
			if at.backfills[table] = b; !b.Finished {
				at.splits[table] = make([]split, b.Splits)
			}
			for i := range at.splits[table] {
				read(splitPrefix+splitName(table, i), &at.splits[table][i])
			}
		}
	}
	return at, err
}

func encode(value any) string {
	text, _ := json.Marshal(value) // these are all plain data
	return string(text)
}

// collapse adds the changes that leave only a finished backfill of a table's splits.
func (at *positions) collapse(table string, changes source.Positions) {
	for i := range at.splits[table] {
		changes[splitPrefix+splitName(table, i)] = ""
	}
	b := at.backfills[table]
	b.Finished = true
	changes[backfillPrefix+table] = encode(b)
	delete(at.splits, table)
}

// offsets takes stream=LSN, from which on the slot must have the changes, and publication=accept.
func offsets(ctx context.Context, env *source.Env, stored source.Positions, given map[string]string) (source.Positions, error) {
	at, err := decode(stored)
	changes := source.Positions{}
	for name, text := range given {
		switch {
		case err != nil:
		case name == "publication" && text == "accept":
			for table := range at.published {
				changes[publishedPrefix+table] = ""
			}
		case name == streamName:
			changes[streamName], err = moveStream(ctx, env, at.stream, text)
		default:
			err = abi.Errorf(abi.InvalidConfig, "postgres-cdc has no partition %.100q; its offsets are stream=LSN and publication=accept", name)
		}
	}
	return changes, err
}

func moveStream(ctx context.Context, env *source.Env, stream streamPosition, to string) (position string, err error) {
	if stream.LSN == 0 {
		return "", abi.Errorf(abi.InvalidConfig, "the pipeline has no stream yet; let it start first")
	} else if err := stream.LSN.UnmarshalText([]byte(to)); err != nil {
		return "", abi.Errorf(abi.InvalidConfig, "the offset of the stream: %w", err)
	}
	c := &cdc{env: env, control: &session{env: env}}
	defer c.Close()
	if c.config, err = readConfig(env); err != nil {
		return "", err
	}
	slot, err := c.findSlot(ctx)
	switch stream.Slot = c.slot; {
	case err != nil:
	case slot == nil:
		err = abi.Errorf(abi.InvalidConfig, "the server has no slot %s", c.slot)
	case stream.LSN < slot.confirmed || stream.LSN > slot.end:
		err = abi.Errorf(abi.InvalidConfig, "slot %s has the changes from %s to %s, and %s is not among them", c.slot, slot.confirmed, slot.end, stream.LSN)
	}
	return encode(stream), err
}
