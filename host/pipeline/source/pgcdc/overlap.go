package pgcdc

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// snapshot is a pg_snapshot.
type snapshot struct {
	xmin, xmax uint64
	running    []uint64
}

func parseSnapshot(text string) (s snapshot, err error) {
	var ids []uint64
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		id, bad := strconv.ParseUint(field, 10, 64)
		if ids = append(ids, id); bad != nil {
			err = bad
		}
	}
	if err != nil || len(ids) < 2 {
		return s, fmt.Errorf("%.60q is not a snapshot", text)
	}
	return snapshot{ids[0], ids[1], ids[2:]}, nil
}

// widen gives the stream's 32-bit id the epoch that puts it nearest to another transaction.
func widen(xid uint32, near uint64) uint64 { return near + uint64(int64(int32(xid-uint32(near)))) }

// sees reports whether a transaction that has committed is visible.
func (s snapshot) sees(xid uint32) bool {
	id := widen(xid, s.xmax)
	return id < s.xmin || id < s.xmax && !slices.Contains(s.running, id)
}

// overlap knows which of a table's changes its snapshot already has.
type overlap struct {
	key       keyColumn
	snapshots []snapshot
	// bounds are those of all splits but the first: numbers for an integer key, and otherwise an array.
	numbers []int64
	array   string
	// Every split sees the transactions below seenByAll, and none those from seenByNone on.
	seenByAll, seenByNone uint64
	// until is where the stream has passed every split's snapshot.
	until lsn
	// located has the splits of the keys in the changes at hand.
	located map[string]int
}

func newOverlap(key keyColumn, splits []split) (*overlap, error) {
	o := &overlap{key: key, seenByAll: 1<<64 - 1, located: map[string]int{}}
	var bounds []string
	for _, one := range splits {
		s, err := parseSnapshot(one.Snapshot)
		if err != nil {
			return nil, err
		}
		o.snapshots = append(o.snapshots, s)
		o.seenByAll, o.seenByNone, o.until = min(o.seenByAll, s.xmin), max(o.seenByNone, s.xmax), max(o.until, one.LSN)
		if one.From != nil {
			n, _ := strconv.ParseInt(*one.From, 10, 64)
			bounds, o.numbers = append(bounds, *one.From), append(o.numbers, n)
		}
	}
	o.array = arrayOf(bounds)
	return o, nil
}

var inArray = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arrayOf(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = `"` + inArray.Replace(value) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}

// disputed reports whether it takes a change's key to tell if the snapshot has it.
func (o *overlap) disputed(xid uint32) bool {
	id := widen(xid, o.seenByNone)
	return len(o.snapshots) > 1 && id >= o.seenByAll && id < o.seenByNone
}

// locate asks the server for the splits of some keys, since only it knows their order.
func (o *overlap) locate(ctx context.Context, s *session, keys []string) error {
	if clear(o.located); o.key.integer || len(keys) == 0 {
		return nil
	}
	rows, err := s.query(ctx, "finding the splits of changed rows", "SELECT width_bucket(key::"+o.key.base+o.key.collate+", $2::text[]::"+o.key.base+"[])"+
		" FROM unnest($1::text[]) WITH ORDINALITY keys(key, n) ORDER BY n", arrayOf(keys), o.array)
	if err == nil && len(rows) != len(keys) {
		return mismatch("the server has placed %d of %d keys in their splits", len(rows), len(keys))
	}
	for i, r := range rows {
		o.located[keys[i]] = min(max(int(r.number(0)), 0), len(o.snapshots)-1)
	}
	return err
}

// has reports whether the split of a key, which has been located, was read after the transaction.
func (o *overlap) has(xid uint32, key []byte) bool {
	split := 0
	if disputed := o.disputed(xid); disputed && o.key.integer {
		n, _ := strconv.ParseInt(string(key), 10, 64)
		split = sort.Search(len(o.numbers), func(i int) bool { return o.numbers[i] > n })
	} else if disputed {
		split = o.located[string(key)]
	}
	return o.snapshots[split].sees(xid)
}

// hasWhole reports whether every split was read after the transaction.
func (o *overlap) hasWhole(xid uint32) bool {
	return !slices.ContainsFunc(o.snapshots, func(s snapshot) bool { return !s.sees(xid) })
}
