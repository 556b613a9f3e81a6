package progress

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

const (
	// window is how far back rates look.
	window   = 5 * time.Second
	barWidth = 20
)

// gauge follows one pipeline.
type gauge struct {
	phase string
	// most is the highest lag of the phase, which the bar counts down from.
	most    int64
	samples []sample
	// lags has an entry for each time that the lag was measured anew.
	lags     []sample
	measured *pipeline.Lag
}

type sample struct {
	at    time.Time
	value int64
}

// rate adds a sample, and returns the change a second over the recent ones.
func rate(samples *[]sample, next *sample) float64 {
	if next != nil {
		*samples = append(*samples, *next)
	}
	all := *samples
	for len(all) > 2 && all[len(all)-1].at.Sub(all[1].at) >= window {
		all = all[1:]
	}
	if *samples = all; len(all) < 2 {
		return 0
	}
	first, last := all[0], all[len(all)-1]
	return float64(last.value-first.value) / last.at.Sub(first.at).Seconds()
}

func (g *gauge) line(now time.Time, s pipeline.Status, width int) string {
	parts := []string{humanize.Comma(s.Read) + " rows", short(rate(&g.samples, &sample{now, s.Read})) + "/s"}
	if s.State != pipeline.Running {
		return fit(strings.Join([]string{s.Name, string(s.State), parts[0], s.Error}, "  "), width)
	}
	if s.Lag == nil {
		return fit(s.Name+"  "+strings.Join(parts, "  "), width)
	}
	if s.Phase != g.phase {
		g.phase, g.most, g.lags = s.Phase, 0, nil
	}
	var next *sample
	if s.Lag != g.measured {
		g.measured, next = s.Lag, &sample{now, s.Lag.Total}
	}
	lag := s.Lag.Total
	g.most = max(g.most, lag)
	parts = append(parts, "lag "+amount(lag, s.Lag.Unit))
	if closing := -rate(&g.lags, next); closing > 0 && lag > 0 {
		parts = append(parts, time.Duration(min(float64(lag)/closing+1, 1e9)*1e9).Truncate(time.Second).String()+" left")
	}
	done := 1 - float64(lag)/float64(max(g.most, 1))
	figures := fmt.Sprintf(" %3.0f%%  %s", 100*done, strings.Join(parts, "  "))
	// The figures matter most, then the bar, then the name.
	cells := min(barWidth, max(width-len(figures)-16, 5))
	full := int(done * float64(cells))
	bar := " [" + strings.Repeat("=", full) + strings.Repeat(" ", cells-full) + "]"
	return fit(fit(strings.TrimSpace(s.Name+" "+s.Phase), max(width-len(figures)-len(bar), 0))+bar+figures, width)
}

// fit keeps a line from wrapping, and other people's text from steering the terminal.
func fit(text string, width int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
	return strings.TrimRight(string(runes[:min(len(runes), width)]), " ")
}

func short(n float64) string {
	if n < 1000 {
		return fmt.Sprintf("%.0f", n)
	}
	return strings.ReplaceAll(humanize.SIWithDigits(n, 1, ""), " ", "")
}

func amount(n int64, unit source.Unit) string {
	switch unit {
	case source.Bytes:
		return humanize.Bytes(uint64(n))
	case source.Seconds:
		return (time.Duration(n) * time.Second).String()
	}
	return short(float64(n))
}

// Summary is the closing line for a pipeline.
func Summary(s pipeline.Status, piped bool, took time.Duration, deadLetters int64) string {
	text := fmt.Sprintf("%s: committed %s in %s", s.Name, counted(s.Committed, "row"), took.Round(100*time.Millisecond))
	switch {
	case s.State == pipeline.Finished && s.Committed == 0 && !piped:
		text = s.Name + ": nothing new to load, 0 rows; --reset starts over"
	case s.State == pipeline.Finished:
		if s.Committed >= 10_000 { // the time of fewer is that of starting
			text += fmt.Sprintf(" (%s a second)", humanize.Comma(int64(float64(s.Committed)/took.Seconds())))
		}
	case piped:
		text += "; the rest of standard input was not loaded, and another run would load all of it"
	case s.State != pipeline.Failed:
		text += "; the same command goes on from there"
	}
	if deadLetters > 0 {
		text += fmt.Sprintf("\n%s: %s set aside; see `sinkhost sink dead-letters export %s --data FOLDER`", s.Name, counted(deadLetters, "row"), s.Name)
	}
	return text
}

func counted(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return humanize.Comma(n) + " " + thing
}
