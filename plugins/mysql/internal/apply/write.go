package apply

import (
	"database/sql/driver"
	"runtime"
	"slices"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// write applies list in as few statements as keep its meaning. The server takes the rows of one upsert in
// order, so a key may come twice in it, however it is spelled.
func (c *Changes) write(tx *session.Tx, list []change) error {
	for len(list) > 0 {
		first := list[0].action
		n := slices.IndexFunc(list[1:], func(x change) bool {
			return first == patch || x.action == patch || x.action != first && c.plan.Watched()
		}) + 1
		if n == 0 {
			n = len(list)
		}
		var err error
		if first == patch {
			err = c.patch(tx, list[0])
		} else {
			err = c.writeMerged(tx, list[:n])
		}
		if err != nil {
			return err
		}
		list = list[n:]
	}
	return nil
}

// writeMerged does every delete, and then the writes that no delete of their key follows.
func (c *Changes) writeMerged(tx *session.Tx, list []change) error {
	// From mixedTo on, there are only writes.
	mixedTo := len(list)
	for mixedTo > 0 && list[mixedTo-1].action == write {
		mixedTo--
	}
	removes, writes := list[:mixedTo], list[mixedTo:]
	if slices.ContainsFunc(removes, func(x change) bool { return x.action == write }) {
		keys, err := c.identify(tx, list[:mixedTo])
		if err != nil {
			return err
		}
		removed := map[string]bool{}
		removes, writes = nil, make([]change, 0, len(list))
		for i, x := range slices.Backward(list[:mixedTo]) {
			switch {
			case removed[keys[i]]:
			case x.action == remove:
				removes, removed[keys[i]] = append(removes, x), true
			default:
				writes = append(writes, x)
			}
		}
		slices.Reverse(writes)
		writes = append(writes, list[mixedTo:]...)
	}
	if _, err := c.send(tx, c.plan.remove, removes); err != nil {
		return err
	}
	_, err := c.send(tx, c.plan.write, writes)
	return err
}

func (c *Changes) patch(tx *session.Tx, x change) error {
	matched, err := c.send(tx, c.plan.patchStatement(c.changed(x)), []change{x})
	if err == nil && matched == 0 {
		return abi.Errorf(abi.BadData, "%w", errNoStored)
	}
	return err
}

// send returns how many rows the statement matched.
func (c *Changes) send(tx *session.Tx, s *statement, list []change) (matched int64, err error) {
	err = c.inPackets(tx, s, list, func(sql string, args []driver.Value) error {
		n, err := tx.Exec(sql, args...)
		matched += n
		return err
	})
	return matched, err
}

// inPackets passes the changes to run, in order, as executions of s that fit a packet. The last row of one may be
// of any size, since the driver sends a long value by itself.
//
// The next rows are converted while the server works, so run is called on another goroutine.
func (c *Changes) inPackets(tx *session.Tx, s *statement, list []change, run func(sql string, args []driver.Value) error) (err error) {
	p, room := c.plan, min(tx.MaxPacket/4, 1<<20)
	var running sync.WaitGroup
	for len(list) > 0 {
		p.params.Reset()
		rows, most := 0, min(s.mostRows(), len(list))
		var bad error
		for ; rows < most && p.params.Size < room && bad == nil; rows++ {
			_, bad = c.addRow(p.params, s.columns, int(list[rows].row))
		}
		if running.Wait(); err != nil {
			return err
		} else if bad != nil {
			return abi.Errorf(abi.BadData, "%w", badValue{bad})
		}
		args := p.params.Values
		list, p.params, p.sent = list[rows:], p.sent, p.params
		running.Go(func() {
			for rows > 0 && err == nil {
				n := powerOfTwo(rows)
				err = run(s.sql(n), args[:n*len(s.columns)])
				args, rows = args[n*len(s.columns):], rows-n
			}
		})
		runtime.Gosched() // on the sandbox's one thread, the statement would not leave until the next Wait
	}
	running.Wait()
	return err
}
