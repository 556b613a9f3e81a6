package nodes

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

const queued = "+OK\r\n+QUEUED\r\n+QUEUED\r\n"

func repliesOf(text string) replies { return replies{bufio.NewReader(strings.NewReader(text))} }

func TestOutcomesOfATransaction(t *testing.T) {
	for wire, want := range map[string]string{
		queued + "*2\r\n$3\r\n1-0\r\n:1\r\n":                                   "done",
		queued + "*2\r\n-WRONGTYPE a\r\n-WRONGTYPE b\r\n":                      "refused WRONGTYPE",
		queued + "-MOVED 1 a:1\r\n":                                            "refused MOVED",
		queued + "-EXECABORT Transaction discarded because of: OOM full\r\n":   "refused OOM",
		"+OK\r\n+QUEUED\r\n-ASK 1 a:1\r\n-EXECABORT Transaction discarded\r\n": "refused ASK",
		queued + "*2\r\n:1\r\n-WRONGTYPE a\r\n":                                "failed",
		queued + "*2\r\n$-1\r\n:1\r\n":                                         "failed",
		queued + "*-1\r\n":                                                     "failed",
		queued + "*2\r\n:1\r\n$3\r\n1-":                                        "failed",
		"-BUSY\r\n:1\r\n:1\r\n-ERR EXEC without MULTI\r\n":                     "failed",
		"+OK\r\n+QUEUED\r\n-OOM\r\n*1\r\n:1\r\n":                               "failed",
	} {
		got := "done"
		if refusal, err := repliesOf(wire).transaction(2); err != nil {
			got = "failed"
		} else if refusal != nil {
			got = "refused " + code(refusal)
		}
		if got != want {
			t.Errorf("%q is %s, want %s", wire, got, want)
		}
	}
}

func FuzzTransaction(f *testing.F) {
	f.Add(queued + "*2\r\n$3\r\n1-0\r\n:1\r\n")
	f.Fuzz(func(t *testing.T, wire string) {
		r := repliesOf(wire)
		if refusal, err := r.transaction(2); refusal != nil || err != nil || len(wire) > r.Size() {
			return
		}
		// What counts as done was read to its end.
		if refusal, err := repliesOf(wire[:len(wire)-r.Buffered()-1]).transaction(2); err == nil {
			t.Errorf("%q without its last byte gives %v", wire, refusal)
		}
	})
}

func TestSizes(t *testing.T) {
	for n := range 1100 {
		if got := string(appendSize(nil, '$', n)); got != fmt.Sprintf("$%d\r\n", n) {
			t.Fatalf("%d is spelled %q", n, got)
		}
	}
}
