package apply

import (
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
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

// identify returns the texts that EachKey describes. They share their memory.
func (c *Changes) identify(tx *session.Tx, list []change) ([]string, error) {
	weights := make([][]string, len(c.plan.key))
	for k, col := range c.plan.key {
		if convert.Collated(col.Column) {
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
	weights := make([]string, 0, len(list))
	err := c.inPackets(tx, weightStatement(col), list, func(sql string, args []driver.Value) error {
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
				weights = append(weights, string(weight))
			}
		})
	})
	return weights, err
}
