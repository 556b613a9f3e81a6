package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	memory = iota
	heap
	descriptors
	goroutines
	threadCount
	database
	storedModules
	dataFolder
	gaugeCount
)

// sample has a value of each gauge.
type sample [gaugeCount]float64

// gauges say by what share the late window may lie above the early one.
var gauges = [gaugeCount]struct {
	name   string
	margin float64
}{
	memory:      {"resident memory, MiB", 0.05},
	heap:        {"Go's heap goal, MiB", 0.10},
	descriptors: {"descriptors", 0.03},
	goroutines:  {"goroutines", 0.02},
	// Go keeps every thread that it once needed, so this is a high-water mark.
	threadCount: {"threads", 0.20},
	database:    {"journal without modules, MiB", 0.03},
	// One more version that a sink still runs is up to a tenth.
	storedModules: {"stored modules, MiB", 0.10},
	dataFolder:    {"all of --data, MiB", 0.10},
}

func (s sample) String() string {
	var parts []string
	for g, value := range s {
		parts = append(parts, fmt.Sprintf("%s %.1f", gauges[g].name, value))
	}
	return strings.Join(parts, "; ")
}

// medians are not moved by the peak of a push or the dip of a client that is away.
func medians(samples []sample) (middle sample) {
	for g := range middle {
		var values []float64
		for _, s := range samples {
			values = append(values, s[g])
		}
		slices.Sort(values)
		middle[g] = values[len(values)/2]
	}
	return middle
}

// judge compares the first and the last third of the samples that follow the warm-up.
func judge(samples []sample) (table string, err error) {
	third := len(samples) / 3
	if third == 0 {
		return "", errors.New("there are too few samples")
	}
	early, late := medians(samples[:third]), medians(samples[len(samples)-third:])
	table = "| Gauge | Early | Late | Change | Margin |\n|---|---|---|---|---|\n"
	for g, gauge := range gauges {
		table += fmt.Sprintf("| %s | %.1f | %.1f | %+.1f%% | %.0f%% |\n", gauge.name, early[g], late[g], 100*(late[g]/early[g]-1), 100*gauge.margin)
		if early[g] <= 0 {
			err = errors.Join(err, fmt.Errorf("%s: not measured", gauge.name))
		} else if late[g] > early[g]*(1+gauge.margin) {
			err = errors.Join(err, fmt.Errorf("%s: has not levelled off, but risen from %.1f to %.1f", gauge.name, early[g], late[g]))
		}
	}
	return table, err
}

func TestVerdict(t *testing.T) {
	const count = 300 // ten minutes
	for _, c := range []struct {
		name  string
		gauge int
		value func(i float64) float64
		level bool
	}{
		{"flat", memory, func(float64) float64 { return 500 }, true},
		{"falling", memory, func(i float64) float64 { return 500 - i }, true},
		{"a sawtooth", heap, func(i float64) float64 { return 300 + 10*float64(int(i)%20) }, true},
		{"a late peak", memory, func(i float64) float64 { return 500 + 100*max(0, i-280) }, true},
		{"a plateau reached early", database, func(i float64) float64 { return 400 + 3*min(i, 40) }, true},
		{"a goroutine lost every 20 seconds", goroutines, func(i float64) float64 { return 500 + i/10 }, false},
		{"a descriptor lost every 20 seconds", descriptors, func(i float64) float64 { return 200 + i/10 }, false},
		{"5 MiB lost a minute", memory, func(i float64) float64 { return 500 + i/6 }, false},
		{"a leak under a sawtooth", heap, func(i float64) float64 { return 300 + 10*float64(int(i)%20) + i/3 }, false},
		{"a leak that begins late", dataFolder, func(i float64) float64 { return 500 + max(0, i-180) }, false},
		{"a history that is never pruned", database, func(i float64) float64 { return 300 + i }, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			samples, noise := make([]sample, count), rand.New(rand.NewPCG(1, 1))
			for i := range samples {
				for g := range gauges {
					samples[i][g] = 500 + 10*noise.Float64()
				}
				samples[i][c.gauge] = c.value(float64(i)) + 10*noise.Float64()
			}
			table, err := judge(samples)
			if (err == nil) != c.level || err != nil && !strings.HasPrefix(err.Error(), gauges[c.gauge].name) {
				t.Fatalf("the verdict is %v:\n%s", err, table)
			}
		})
	}
	for _, samples := range [][]sample{nil, make([]sample, count)} {
		if _, err := judge(samples); err == nil {
			t.Errorf("%d samples of nothing pass", len(samples))
		}
	}
}
