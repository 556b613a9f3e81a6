package sandbox

import (
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

func (i *Instance) rejectRow(m engine.Memory, a []uint64) (int64, error) {
	var rejection abi.Rejection
	if err := readMessage(m, a[3], a[4], &rejection); err != nil {
		return 0, err
	}
	schema := rejection.Schema
	if schema == nil {
		if schema = i.schema; schema == nil {
			return 0, errors.New("rows can be rejected only after sink_open")
		}
	} else if err := schema.Validate(); err != nil {
		return 0, err
	}
	rows, index := batch.New(schema), int(a[2])
	if err := loadRows(rows, m, a[0], a[1], index, index+1); err != nil {
		return 0, err
	}
	row := badrow.Row{Row: rows.Row(index), Column: i.clip(rejection.Column), Reason: i.clip(rejection.Reason)}
	if a[0] != 0 && a[0] == uint64(i.current.batchAt) {
		row.Number = int64(index) + 1
	}
	var err error
	i.meter.Wait(func(<-chan struct{}) { err = badrow.Report(i.current.ctx, row) })
	if err == nil {
		i.meter.Progress()
	}
	return 0, err
}
