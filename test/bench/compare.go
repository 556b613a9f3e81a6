package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"
)

// arm does the work once, checks at the target that all of it arrived, and returns the time it took.
type arm func() time.Duration

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// alternate returns each arm's median. The arms take turns, and another one starts each round.
func alternate(arms ...arm) []time.Duration {
	times := make([][]time.Duration, len(arms))
	for round := range 1 + *runs {
		for turn := range arms {
			i := (round + turn) % len(arms)
			if took := arms[i](); round > 0 {
				times[i] = append(times[i], took)
			}
		}
	}
	medians := make([]time.Duration, len(arms))
	for i := range arms {
		medians[i] = median(times[i])
	}
	return medians
}

func chunkSizes() (sizes []int) {
	for text := range strings.SplitSeq(*chunking, ",") {
		sizes = append(sizes, must(strconv.Atoi(text)))
	}
	return sizes
}

// contest is one line of the table of speeds: an arm for each engine, and what they should reach.
type contest struct {
	work   string
	target float64
	arms   []arm
}

func missed(is bool) string {
	if is {
		return " **missed**"
	}
	return ""
}

// compare runs contests against one baseline. The control is the first contest's first arm again, as
// a ratio to itself: its distance from 1 shows the noise.
func (b *bench) compare(against string, chunk, rows int, baseline arm, contests ...contest) {
	arms := []arm{baseline, contests[0].arms[0]}
	for _, c := range contests {
		arms = append(arms, c.arms...)
	}
	medians := alternate(arms...)
	base, control, rest := medians[0].Seconds(), medians[2].Seconds()/medians[1].Seconds(), medians[2:]
	size := "none"
	if chunk > 0 {
		size = strconv.Itoa(chunk)
	}
	for _, c := range contests {
		target := "none"
		if c.target > 0 {
			target = fmt.Sprintf("%gx", c.target)
		}
		line := fmt.Sprintf("| %s | %s | %s | %.0f k | %s |", c.work, against, size, float64(rows)/base/1000, target)
		for i := range c.arms {
			ratio := base / rest[i].Seconds()
			line += fmt.Sprintf(" %.2fx%s |", ratio, missed(i == 0 && ratio < c.target))
		}
		line += fmt.Sprintf(" %.2f |", control)
		log.Print(line)
		b.speeds, rest = append(b.speeds, line), rest[len(c.arms):]
	}
}

// report adds a line to the table of resources, with what measure finds for each engine.
func (b *bench) report(work, target string, measure func(engine string) (result string, met bool)) {
	line := fmt.Sprintf("| %s | %s |", work, target)
	for i, engine := range b.engines {
		result, met := measure(engine)
		line += fmt.Sprintf(" %s%s |", result, missed(i == 0 && !met))
	}
	log.Print(line)
	b.resources = append(b.resources, line)
}

func arrived[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s has %v, and %v was sent", what, got, want))
	}
}
