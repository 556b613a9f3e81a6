package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/internal/redact"
)

// The limits, in bytes, on the parts of a crash.
const (
	// maxSummary is for the line in the error, which becomes a gRPC status.
	maxSummary = 1 << 10
	// maxReport is for what a trace holds of the guest's own report, and maxSymbol for a name or a path in it.
	maxReport = 6 << 10
	maxSymbol = 256
)

// Trace returns the stack trace of the guest whose crash caused err, or that was stopped at a limit, and otherwise "".
// It is the guest's own report, if it made one, and then the WebAssembly frames. It has no secrets, no control
// characters but for tabs and line ends, and no final line end.
func Trace(err error) string {
	if t, ok := errors.AsType[*traced](err); ok {
		return t.trace
	}
	return ""
}

type traced struct {
	error
	trace string
}

func (t *traced) Unwrap() error { return t.error }

// explain says why guest code ended without returning.
func (i *Instance) explain(what string, trap error, frames string) error {
	if cause := context.Cause(i.meter.ctx); cause != nil {
		i.stderr.flush()
		err := fmt.Errorf("in %s, %w", what, cause)
		if frames == "" {
			return err
		}
		i.config.Log.Warn("the connector was stopped", "in", what, "cause", cause, "trace", frames)
		return &traced{err, frames}
	}
	report := i.takeReport()
	trace := strings.TrimSpace(printable(report, maxReport) + "\n\n" + frames)
	if strings.Contains(report, "fatal error: out of memory") || strings.Contains(report, "memory allocation of") {
		err := i.config.overMemory("in " + what + ", the connector ran out of memory at")
		i.config.Log.Warn("the connector was stopped", "in", what, "cause", err, "trace", trace)
		return &traced{err, trace}
	}
	if i.current.fault != nil {
		trap = i.current.fault
	}
	cause := i.clip(trap.Error())
	summary := cause + "\n" + report
	if at := markIn(report); at >= 0 {
		summary, _, _ = strings.Cut(report[at:], "\n\n")
	}
	i.config.Counters.Traps.Add(1)
	i.config.Log.Error(ErrCrashed.Error(), "in", what, "cause", cause, "trace", trace)
	// Joining the lines could bring the parts of a secret together.
	summary = printable(i.config.Secrets.From(strings.Join(strings.Fields(summary), " ")), maxSummary)
	return &traced{abi.Errorf(abi.Fatal, "%w in %s: %s", ErrCrashed, what, summary), trace}
}

// markIn returns where the message of a Go or Rust panic or of a C assertion starts, or -1.
func markIn(text string) int {
	first := -1
	for _, mark := range []string{"panic: ", "fatal error: ", "panicked at ", "Assertion failed: "} {
		if at := strings.Index(text, mark); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

// rustAdvice cannot be followed, since a guest has no environment.
const rustAdvice = "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n"

// takeReport returns the part of standard error that is about the crash, and logs what came before it.
func (i *Instance) takeReport() string {
	text := strings.Replace(i.stderr.take(), rustAdvice, "", 1)
	start := markIn(text)
	if start < 0 {
		start = max(len(text)-maxSummary/2, 0)
	}
	start = strings.LastIndexByte(text[:start], '\n') + 1
	i.stderr.logLines(strings.TrimRight(text[:start], "\n"))
	return strings.TrimSpace(text[start:])
}

// frames spells the stack of a call that ended in err. It is "" if the guest was stopped for no fault of its own.
func (i *Instance) frames(err error) string {
	trap, ok := errors.AsType[*engine.Trap](err)
	if !ok || len(trap.Frames) == 0 {
		return ""
	} else if cause := context.Cause(i.meter.ctx); cause != nil && abi.KindOf(cause) != abi.Exhausted && !errors.Is(cause, ErrStalled) {
		return ""
	}
	offsets := make([]int, len(trap.Frames))
	for n, frame := range trap.Frames {
		offsets[n] = frame.Offset
	}
	symbol := func(text string) string {
		return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(printable(i.config.Secrets.From(text), maxSymbol))
	}
	var shown []string
	for n, line := range i.module.symbols.Lines(offsets) {
		name := symbol(i.module.symbols.Name(trap.Frames[n].Function))
		if strings.Contains(name, "__rust_end_short_backtrace") && n+1 < len(offsets) {
			shown = nil // Rust marks where the frames of panicking itself end
			continue
		} else if line != "" {
			name += "\n      at " + symbol(line)
		}
		shown = append(shown, name)
	}
	if len(trap.Frames) == engine.MaxFrames {
		shown = append(shown, "…")
	}
	return "WebAssembly stack, innermost first:\n  " + strings.Join(shown, "\n  ")
}

// printable escapes what could steer a terminal in text that has no secrets left, and cuts it to about limit bytes.
func printable(text string, limit int) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return strings.ToValidUTF8(redact.Secrets{}.Cut(out.String(), limit), "")
}
