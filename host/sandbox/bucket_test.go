package sandbox

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

func spellRun(rows uint32, value string) string {
	return string(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, rows), uint32(len(value)))) + value
}

func TestRunsMustCoverTheRows(t *testing.T) {
	runs, err := parseRuns([]byte(spellRun(2, "a")+spellRun(1, "")), 3)
	if got := fmt.Sprint(runs, err); got != "[{2 [97]} {1 []}] <nil>" {
		t.Error(got)
	}
	for name, reply := range map[string]string{
		"nothing": "", "too few": spellRun(2, "a"), "too many": spellRun(4, "a"), "an empty run": spellRun(0, "a") + spellRun(3, "b"),
		"a cut value": spellRun(3, "abc")[:10], "more after it": spellRun(3, "a") + "x", "a long value": spellRun(3, strings.Repeat("x", abi.MaxBucketValue+1)),
	} {
		if _, err := parseRuns([]byte(reply), 3); err == nil || !strings.Contains(err.Error(), abi.ExportBucket) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzRuns(f *testing.F) {
	f.Add([]byte(spellRun(2, "a")+spellRun(1, "")), uint8(3))
	f.Fuzz(func(t *testing.T, reply []byte, rows uint8) {
		runs, err := parseRuns(reply, int(rows))
		again, covered := "", 0
		for _, run := range runs {
			again, covered = again+spellRun(uint32(run.Rows), string(run.Value)), covered+run.Rows
		}
		if err == nil && (again != string(reply) || covered != int(rows)) {
			t.Errorf("%x was read as %v", reply, runs)
		}
	})
}
