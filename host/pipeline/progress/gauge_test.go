package progress

import (
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

func TestLine(t *testing.T) {
	var g gauge
	at := func(second, rows, lag int64, width int) string {
		status := pipeline.Status{Name: "orders", State: pipeline.Running, Read: rows, Lag: &pipeline.Lag{Unit: source.Bytes, Total: lag}}
		return g.line(time.Unix(second, 0), status, width)
	}
	failing := pipeline.Status{Name: "orders", State: pipeline.Retrying, Error: "no\x1b[2J\nanswer"}
	for _, c := range [][2]string{
		{at(0, 0, 8e6, 99), "orders [                    ]   0%  0 rows  0/s  lag 8.0 MB"},
		{at(2, 5000, 6e6, 99), "orders [=====               ]  25%  5,000 rows  2.5k/s  lag 6.0 MB  7s left"},
		{at(4, 10000, 4e6, 56), "o [==   ]  50%  10,000 rows  2.5k/s  lag 4.0 MB  5s left"},
		{g.line(time.Unix(5, 0), failing, 99), "orders  retrying  0 rows  no [2J answer"},
	} {
		if c[0] != c[1] {
			t.Errorf("got  %q\nwant %q", c[0], c[1])
		}
	}
}
