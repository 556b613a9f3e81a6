// Package numbers reads columns whose kinds differ only in their width.
package numbers

import "github.com/sinkhost/sinkhost/abi/batch"

// Integer returns the getter of a kind of integer that fits an int64, or nil.
func Integer(kind batch.Kind) func(*batch.Column, int) int64 {
	switch kind {
	case batch.Int16:
		return func(c *batch.Column, i int) int64 { return int64(c.Int16(i)) }
	case batch.Int32:
		return func(c *batch.Column, i int) int64 { return int64(c.Int32(i)) }
	case batch.Int64, batch.Serial:
		return (*batch.Column).Int64
	}
	return nil
}
