package rwfake

import (
	"errors"
	"fmt"
	"slices"
)

type cursor struct {
	name         string
	subscription *subscription
	// columns are the table's when the current epoch was begun, and rows what is left of that epoch.
	columns []Column
	rows    [][]any
	// next is where to look for an epoch. Expected says that one was seen there.
	next     int64
	expected bool
	dies     int64
}

func (c *cursor) load(changes []Change, timestamp any) {
	add := func(op string, row Row) {
		var values []any
		for _, column := range c.columns {
			if value, ok := row[column.Name]; ok && !column.Hidden {
				values = append(values, value)
			} else if !column.Hidden {
				values = append(values, nil)
			}
		}
		c.rows = append(c.rows, append(values, op, timestamp))
	}
	for _, change := range changes {
		switch {
		case change.Old == nil:
			add("Insert", change.New)
		case change.New == nil:
			add("Delete", change.Old)
		default:
			add("UpdateDelete", change.Old)
			add("UpdateInsert", change.New)
		}
	}
}

// advance begins the next epoch, and reports whether the fetch goes on. Like RisingWave, it passes over
// expired epochs without a word unless it has already seen one of them.
func (c *cursor) advance(t *table) (more bool, err error) {
	if t.subscriptions[c.name] == nil {
		return false, errors.New("catalog error: subscription not found: " + c.name)
	}
	from := max(c.next, c.subscription.created, t.now-c.subscription.retention)
	i := slices.IndexFunc(t.epochs, func(e epoch) bool { return e.timestamp >= from && e.timestamp <= t.visible })
	if c.expected && (i < 0 || t.epochs[i].timestamp != c.next) {
		return false, fmt.Errorf("catalog error: no data found for rw_timestamp %d, data may have been recycled", c.next)
	} else if i < 0 {
		return false, nil
	}
	more, c.columns, c.dies = slices.Equal(c.columns, t.columns), t.columns, t.now+c.subscription.retention
	c.load(t.epochs[i].changes, fmt.Sprint(t.epochs[i].timestamp))
	if c.next, c.expected = t.epochs[i].timestamp+1, i+1 < len(t.epochs) && t.epochs[i+1].timestamp <= t.visible; c.expected {
		c.next = t.epochs[i+1].timestamp
	}
	return more, nil
}

// fetch describes the columns that the cursor has at its end, even if its rows have the earlier ones.
func (c *cursor) fetch(t *table, count int) (answer result, err error) {
	if t.now > c.dies {
		return answer, errors.New("internal error: the cursor has exceeded its maximum lifetime")
	}
	for more := true; more && len(answer.rows) < count; {
		if len(c.rows) > 0 {
			answer.rows, c.rows = append(answer.rows, c.rows[0]), c.rows[1:]
		} else if more, err = c.advance(t); err != nil {
			return answer, err
		}
	}
	for _, column := range c.columns {
		if !column.Hidden {
			answer.columns = append(answer.columns, column.Name)
		}
	}
	answer.columns = append(answer.columns, "op", "rw_timestamp")
	return answer, nil
}
