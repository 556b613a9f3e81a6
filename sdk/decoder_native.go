//go:build !wasip1

package sdk

import (
	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/parquetread"
)

type decoder struct {
	reader *parquetread.Reader
}

func (d *decoder) open(request abi.Decoder) (err error) {
	d.reader, err = parquetread.New(&request, unmetered)
	return err
}

func (d *decoder) next() ([]byte, abi.Wanted, error) { return d.reader.Next() }

func (d *decoder) feed(p []byte) error { return d.reader.Feed(p) }

func (*decoder) close() error { return nil }
