package apply

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// write queues list, so that the table ends as if its changes were applied one by one.
func (c *Changes) write(tx *session.Tx, list []change) error {
	switch {
	case c.plan.copies:
		return c.copy(tx, list)
	case !c.plan.keyed:
		return c.send(tx, c.plan.sql.insert, list)
	}
	keys, err := c.identify(tx, list)
	if err != nil {
		return err
	}
	if c.plan.merges && !slices.ContainsFunc(list, func(x change) bool { return x.action == patch }) {
		return c.writeMerged(tx, list, keys)
	}
	return c.writeInOrder(tx, list, keys)
}

// identify returns for each change the position in list of the first one with an equal key.
func (c *Changes) identify(tx *session.Tx, list []change) ([]int32, error) {
	keys := make([]int32, len(list))
	if len(list) == 1 {
		return keys, nil
	}
	if !slices.ContainsFunc(c.plan.key, func(k *column) bool { return !k.exact() }) {
		return keys, c.identifyByBytes(list, keys)
	}
	params, err := c.params(c.plan.key, list)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		keys[i] = int32(i)
	}
	tx.Queue(c.plan.sql.duplicates.text, params, func(values [][]byte) {
		keys[be.Uint64(values[0])-1] = int32(be.Uint64(values[1]) - 1)
	})
	return keys, tx.Wait()
}

// identifyByBytes uses a table of its own, since a map would allocate a string for each key.
func (c *Changes) identifyByBytes(list []change, keys []int32) (err error) {
	seed := maphash.MakeSeed()
	slots := make([]int32, 2<<bits.Len(uint(len(list)))) // a position in list plus 1, or 0 if free
	starts := make([]int, 1, len(list)+1)
	encoded := make([]byte, 0, 12*len(list))
	for i, x := range list {
		for _, k := range c.plan.key {
			if encoded, err = k.codec.AppendField(encoded, c.rows.Column(k.at), int(x.row)); err != nil {
				return err
			}
		}
		key := encoded[starts[i]:]
		starts = append(starts, len(encoded))
		for at := maphash.Bytes(seed, key); ; at++ {
			slot := &slots[at&uint64(len(slots)-1)]
			if *slot == 0 {
				*slot = int32(i + 1)
			} else if !bytes.Equal(key, encoded[starts[*slot-1]:starts[*slot]]) {
				continue
			}
			keys[i] = *slot - 1
			break
		}
	}
	return nil
}

// writeMerged deletes every key that was deleted at any point, so that a row written again starts
// from the defaults, and then writes the rows that remain. If that fails where the stream's order
// would not, halving the list restores as much of the order as is needed.
func (c *Changes) writeMerged(tx *session.Tx, list []change, keys []int32) error {
	last, removed := make([]int32, len(list)), make([]bool, len(list))
	var removes []change
	for i, x := range list {
		if last[keys[i]] = int32(i); x.action == remove && !removed[keys[i]] {
			removes, removed[keys[i]] = append(removes, x), true
		}
	}
	writes := make([]change, 0, len(list)-len(removes))
	for i, x := range list {
		if x.action == write && last[keys[i]] == int32(i) {
			writes = append(writes, x)
		}
	}
	if err := c.send(tx, c.plan.sql.remove, removes); err != nil {
		return err
	}
	if copied, err := c.copyIfFresh(tx, writes); copied || err != nil {
		return err
	}
	return c.upsert(tx, writes)
}

// writeInOrder sends each run of like changes to different keys as one statement.
func (c *Changes) writeInOrder(tx *session.Tx, list []change, keys []int32) error {
	inRun := make([]int, len(list)) // for a key, 1 plus the start of the last run that had it
	for start, end := 0, 0; start < len(list); start = end {
		for ; end < len(list) && inRun[keys[end]] != start+1 && c.alike(list[start], list[end]); end++ {
			inRun[keys[end]] = start + 1
		}
		var err error
		switch run := list[start:end]; run[0].action {
		case write:
			err = c.upsert(tx, run)
		case remove:
			err = c.send(tx, c.plan.sql.remove, run)
		case patch:
			err = c.patch(tx, run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Changes) alike(a, b change) bool {
	return a.action == b.action && (a.action != patch || !slices.ContainsFunc(c.plan.columns, func(col *column) bool {
		values := c.rows.Column(col.at)
		return values.IsUnchanged(int(a.row)) != values.IsUnchanged(int(b.row))
	}))
}

// upsert writes rows whose keys all differ. Without ON CONFLICT it asks which keys are there, and
// then uses plain statements, which any rule or trigger understands.
func (c *Changes) upsert(tx *session.Tx, list []change) error {
	if c.plan.onConflict {
		return c.sendNew(tx, c.plan.sql.upsert, list)
	}
	absent, err := c.absent(tx, list)
	for start, end := 0, 0; err == nil && start < len(list); start = end {
		for end < len(list) && absent[end] == absent[start] {
			end++
		}
		if absent[start] {
			err = c.sendNew(tx, c.plan.sql.insert, list[start:end])
		} else {
			err = c.send(tx, c.plan.sql.update, list[start:end])
		}
	}
	return err
}

func (c *Changes) absent(tx *session.Tx, list []change) ([]bool, error) {
	params, err := c.params(c.plan.key, list)
	if err != nil {
		return nil, err
	}
	absent := make([]bool, len(list))
	tx.Queue(c.plan.sql.absent.text, params, func(values [][]byte) { absent[be.Uint64(values[0])-1] = true })
	return absent, tx.Wait()
}

func (c *Changes) patch(tx *session.Tx, list []change) error {
	absent, err := c.absent(tx, list)
	if err != nil {
		return err
	}
	if slices.Contains(absent, true) {
		return abi.Errorf(abi.BadData, "%w", errUnchangedInsert)
	}
	changed := slices.DeleteFunc(slices.Clone(c.plan.columns), func(col *column) bool {
		return c.rows.Column(col.at).IsUnchanged(int(list[0].row))
	})
	return c.send(tx, c.plan.update(changed), list)
}
