package pipeline

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
)

func TestPartitionsAreDealtInConsecutiveRuns(t *testing.T) {
	partitions := strings.Split("abcdefghijk", "")
	for n := range len(partitions) + 1 {
		for groups := 1; groups < 14; groups++ {
			runs := deal(partitions[:n], groups)
			if len(runs) != min(n, groups) || !slices.Equal(slices.Concat(runs...), partitions[:n]) {
				t.Fatalf("%d partitions for %d groups: %v", n, groups, runs)
			}
			for _, run := range runs {
				if extra := len(run) - n/len(runs); extra != 0 && extra != 1 {
					t.Fatalf("%d partitions for %d groups are uneven: %v", n, groups, runs)
				}
			}
		}
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, most := range map[int]time.Duration{0: 0, 1: firstBackoff, 3: 4 * firstBackoff, 9: lastBackoff, 1000: lastBackoff} {
		if pause := backoff(failures); pause > most || pause < most/2 {
			t.Errorf("after %d failures the pause is %s, want up to %s", failures, pause, most)
		}
	}
}

func TestLagOverPartitions(t *testing.T) {
	got := lagOf(source.Progress{Unit: source.Records, Lag: map[string]int64{"0": 10, "1": 0, "2": 5, "3": -2}})
	if want := (Lag{Unit: source.Records, Max: 10, Total: 15, Average: 3.75}); *got != want {
		t.Errorf("got %+v, want %+v", *got, want)
	}
}

func TestScalingKeepsToBoundsAndCooldown(t *testing.T) {
	const high, between, low, unknown = 101, 50, 10, -1
	for name, c := range map[string]struct {
		partitions int
		lags       []int64 // a second apart
		want       []int
	}{
		"up to the most":         {16, []int64{high, high, high, high, high, high, high}, []int{3, 3, 6, 6, 7, 7, 7}},
		"up to the partitions":   {4, []int64{high, high, high, high, high}, []int{3, 3, 4, 4, 4}},
		"down to the fewest":     {16, []int64{low, low, low, low, low}, []int{3, 3, 2, 2, 2}},
		"a spike":                {16, []int64{high, high, between, high, unknown, high, low}, []int{3, 3, 3, 3, 3, 3, 3}},
		"not straight back down": {16, []int64{high, high, high, low, low, low}, []int{3, 3, 6, 6, 6, 5}},
	} {
		s := scaler{Scaling: spec.Scaling{Min: 2, Max: 7, Up: 100, Down: 10, Cooldown: 2 * time.Second}, tasks: 3}
		var got []int
		for second, total := range c.lags {
			lag, before := &Lag{Total: total}, s.tasks
			if total == unknown {
				lag = nil
			}
			if changed := s.observe(time.Unix(int64(second), 0), lag, c.partitions); changed != (s.tasks != before) {
				t.Errorf("%s: second %d is reported as changed: %t", name, second, changed)
			}
			got = append(got, s.tasks)
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
