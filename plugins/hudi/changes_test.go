package main

import (
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestSmoke(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		s := inFolder(t).sink(mode, "id int32 key, state varchar, ts int64", "partition_by=state", "precombine.field=ts")
		s.writer()
		s.want()
		s.send(suite.Insert(1, "a", 1), suite.Insert(2, "b/c ü%", 1))
		s.wantSound(row(1, "a", 1), row(2, "b/c ü%", 1))
		s.send(suite.Insert(1, "c", 1), suite.Delete(2, nil, nil))
		s.wantSound(row(1, "c", 1))
		s.send(suite.Delete(2, nil, nil))
		s.wantSound(row(1, "c", 1))
	})
}
