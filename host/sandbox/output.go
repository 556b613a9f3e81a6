package sandbox

import (
	"context"
	"log/slog"
	"strings"

	"github.com/sinkhost/sinkhost/internal/redact"
)

const (
	// maxLine is the longest log line or error message taken from a guest.
	maxLine = 8 << 10
	// maxHeld is how much of a call's output is held back, in case it turns out to be a crash report.
	maxHeld = 64 << 10
)

// output turns what a guest prints into log records, at the end of each call.
type output struct {
	log     *slog.Logger
	level   slog.Level
	held    []byte
	secrets redact.Secrets
}

func (o *output) Write(p []byte) (int, error) {
	if len(o.held) >= maxHeld && markIn(string(o.held)) < 0 {
		o.flush()
	}
	o.held = append(o.held, p[:min(len(p), max(2*maxHeld+o.secrets.Longest()-len(o.held), 0))]...)
	return len(p), nil
}

func (o *output) flush() { o.logLines(o.take()) }

func (o *output) logLines(text string) {
	for line := range strings.Lines(text) {
		o.log.Log(context.Background(), o.level, clip(strings.TrimRight(line, "\r\n")))
	}
}

// take returns the held output instead of logging it.
func (o *output) take() string {
	text := o.secrets.Cut(string(o.held), 2*maxHeld)
	o.held = nil
	return text
}

// clip makes a guest's text safe to put in a log, the journal or a gRPC status.
func (i *Instance) clip(text string) string {
	return strings.ToValidUTF8(i.config.Secrets.Cut(text, maxLine), "\uFFFD")
}

// clip is for text that has no secrets left.
func clip(text string) string {
	return strings.ToValidUTF8(redact.Secrets{}.Cut(text, maxLine), "\uFFFD")
}
