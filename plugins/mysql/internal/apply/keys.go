package apply

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// EachKey passes each change with a text that two changes share if the table takes their keys for one.
func (c *Changes) EachKey(tx *session.Tx, take func(row int, removes bool, key string)) error {
	keys, err := c.identify(tx, c.list)
	if _, bad := errors.AsType[badValue](err); bad {
		if err = c.Check(tx); err == nil {
			keys, err = c.identify(tx, c.list)
		}
	}
	for i, key := range keys {
		take(int(c.list[i].row), c.list[i].action == remove, key)
	}
	return err
}

// keyKeepers returns the old halves of the updates whose two keys the table takes for one.
func (c *Changes) keyKeepers(tx *session.Tx) (keeps rowset.Set, err error) {
	var doubtful []change
	var oldKey, newKey []byte
	converts := func(row int) bool {
		c.plan.params.Reset()
		_, err := c.addRow(c.plan.params, c.plan.key, row)
		return err == nil
	}
	for row := 0; c.plan.stream.Keyed && row < c.rows.Len(); row++ {
		if !c.isOldHalf(row) {
			continue
		}
		if oldKey, newKey = c.rows.Row(row).AppendKey(oldKey[:0]), c.rows.Row(row+1).AppendKey(newKey[:0]); bytes.Equal(oldKey, newKey) {
			keeps.Add(row)
		} else if converts(row) && converts(row+1) {
			doubtful = append(doubtful, change{row: int32(row)}, change{row: int32(row + 1)})
		}
	}
	keys, err := c.identify(tx, doubtful)
	for i := 0; i < len(keys); i += 2 {
		if keys[i] == keys[i+1] {
			keeps.Add(int(doubtful[i].row))
		}
	}
	return keeps, err
}

// replaced returns the writes and patches that a later write or delete of their key undoes. The changes
// must have been checked.
func (c *Changes) replaced(tx *session.Tx) (rows rowset.Set, err error) {
	keys, err := c.identify(tx, c.list)
	later := map[string]bool{}
	for i, key := range slices.Backward(keys) {
		x := c.list[i]
		if later[key] && x.action != remove {
			rows.Add(int(x.row))
		}
		later[key] = later[key] || x.action != patch
	}
	return rows, err
}

// identify returns the texts that EachKey describes. They share their memory.
func (c *Changes) identify(tx *session.Tx, list []change) ([]string, error) {
	weights := make([][]string, len(c.plan.key))
	for k, col := range c.plan.key {
		if convert.Collated(col.Column) && len(list) > 0 {
			var err error
			if weights[k], err = c.weigh(tx, col, list); err != nil {
				return nil, err
			}
		}
	}
	all, ends := make([]byte, 0, 8*len(list)), make([]int, len(list))
	for i, x := range list {
		c.plan.params.Reset()
		if _, err := c.addRow(c.plan.params, c.plan.key, int(x.row)); err != nil {
			return nil, abi.Errorf(abi.BadData, "%w", badValue{err})
		}
		for k, value := range c.plan.params.Values {
			switch value := value.(type) {
			case int64:
				all = binary.LittleEndian.AppendUint64(all, uint64(value))
			case uint64:
				all = binary.LittleEndian.AppendUint64(all, value)
			case float64:
				all = binary.LittleEndian.AppendUint64(all, math.Float64bits(value))
			case string:
				if weights[k] != nil {
					value = weights[k][i]
				}
				all = append(binary.AppendUvarint(all, uint64(len(value))), value...)
			}
		}
		ends[i] = len(all)
	}
	keys, text, start := make([]string, len(list)), string(all), 0
	for i, end := range ends {
		keys[i], start = text[start:end], end
	}
	return keys, nil
}

// weigh asks the server, since only it knows which texts a collation takes for equal.
func (c *Changes) weigh(tx *session.Tx, col *column, list []change) ([]string, error) {
	// Weights count the spaces at the end, which a comparison under most collations does not.
	ignoresPadding := !strings.Contains(col.Collation, "nopad") && !strings.Contains(col.Collation, "_0900_")
	weights, statement, padding := make([]string, 0, len(list)), weightStatement(col), []byte(nil)
	if ignoresPadding { // which is also any character that weighs as much as a space
		space, err := tx.Query(statement.sql(1), " ")
		if err != nil {
			return nil, err
		}
		padding = []byte(space[0][0])
	}
	err := c.inPackets(tx, statement, list, func(sql string, args []driver.Value) error {
		for i, arg := range args {
			if text := arg.(string); ignoresPadding && strings.HasSuffix(text, " ") {
				args[i] = strings.TrimRight(text, " ")
			}
		}
		return tx.Scan(sql, args, func(row []driver.Value) {
			for i, value := range row {
				weight, ok := value.([]byte)
				if !ok { // too long for a packet
					weight = []byte(args[i].(string))
				}
				for ok && len(padding) > 0 && bytes.HasSuffix(weight, padding) {
					weight = weight[:len(weight)-len(padding)]
				}
				weights = append(weights, string(weight))
			}
		})
	})
	return weights, err
}
