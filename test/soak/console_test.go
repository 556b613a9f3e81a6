package soak

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/test/rig"
)

// console asks the admin API what an open console and a Prometheus would, and takes the samples.
type console struct {
	*site
	times   []time.Time
	samples []sample
}

var pages = []string{"/v1/status", "/metrics", "/v1/sinks", "/v1/pipelines", "/v1/plugins?all=true", "/v1/timelines", "/v1/tenants", "/v1/logs", "/v1/audit"}

func (c *console) poll(ctx context.Context) error {
	ticker := time.NewTicker(2 * time.Second)
	defer ticker.Stop()
	for n := 0; tick(ctx, ticker); n++ {
		var scrape strings.Builder
		if err := c.operator.Copy(c.t.Context(), "/metrics", &scrape); err != nil {
			return err
		}
		if err := c.operator.Copy(c.t.Context(), "/v1/status", io.Discard); err != nil {
			return err
		}
		if err := c.tenants[n%len(c.tenants)].api.Copy(c.t.Context(), pages[n%len(pages)], io.Discard); err != nil {
			return err
		}
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", c.host.PID()))
		if err != nil {
			return err
		}
		journal := filepath.Join(c.host.Data, "journal")
		modules := mebibytesIn(filepath.Join(journal, "modules"))
		now := sample{
			memory: sum(scrape.String(), "process_resident_memory_bytes") / (1 << 20), heap: sum(scrape.String(), "go_memstats_next_gc_bytes") / (1 << 20),
			descriptors: sum(scrape.String(), "process_open_fds"), goroutines: sum(scrape.String(), "go_goroutines"), threadCount: float64(len(threads)),
			database: mebibytesIn(journal) - modules, storedModules: modules, dataFolder: mebibytesIn(c.host.Data),
		}
		if c.times, c.samples = append(c.times, time.Now()), append(c.samples, now); n%30 == 29 {
			c.t.Logf("minute %d: %s", (n+1)/30, medians(c.samples[n-29:]))
		}
	}
	return nil
}

// between may be called once poll has returned.
func (c *console) between(from, to time.Time) (samples []sample) {
	for i, at := range c.times {
		if at.After(from) && at.Before(to) {
			samples = append(samples, c.samples[i])
		}
	}
	return samples
}

// mebibytesIn passes over files that go away meanwhile.
func mebibytesIn(dir string) (size float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return size
}

// sum adds up the series of a metric.
func sum(scrape, metric string) (total float64) {
	for line := range strings.Lines(scrape) {
		if rest, ok := strings.CutPrefix(line, metric); ok && (rest[0] == ' ' || rest[0] == '{') {
			value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' '):]), 64)
			total += value
		}
	}
	return total
}

func (s *site) text(path string) string {
	var body strings.Builder
	rig.Must(s.t, s.operator.Copy(s.t.Context(), path, &body))
	return body.String()
}

func (s *site) metric(name string) float64 { return sum(s.text("/metrics"), name) }
