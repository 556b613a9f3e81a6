package progress

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Harmless replaces what could steer a terminal, or turn a line around, by its escape. Line breaks and tabs stay.
func Harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Log is a text log for a person at a terminal. A value of several lines, such as a stack trace, follows
// its record as indented lines, and what a connector says is shown without the host's own fields.
type Log struct {
	*terminal
	level slog.Level
	attrs []slog.Attr
	group string
}

type terminal struct {
	mu sync.Mutex
	to io.Writer
	// last is the latest value of several lines, which healing tends to repeat.
	last string
}

// NewLog returns a log that gives each record to one Write.
func NewLog(to io.Writer, level slog.Level) Log {
	return Log{terminal: &terminal{to: to}, level: level}
}

// Enabled is part of slog.Handler.
func (l Log) Enabled(_ context.Context, level slog.Level) bool { return level >= l.level }

// WithAttrs is part of slog.Handler.
func (l Log) WithAttrs(attrs []slog.Attr) slog.Handler {
	l.attrs = flatten(slices.Clip(l.attrs), l.group, attrs...)
	return l
}

// WithGroup is part of slog.Handler.
func (l Log) WithGroup(name string) slog.Handler {
	l.group += name + "."
	return l
}

func flatten(flat []slog.Attr, prefix string, attrs ...slog.Attr) []slog.Attr {
	for _, attr := range attrs {
		if value := attr.Value.Resolve(); value.Kind() == slog.KindGroup {
			flat = flatten(flat, prefix+attr.Key+".", value.Group()...)
		} else {
			flat = append(flat, slog.String(prefix+attr.Key, value.String()))
		}
	}
	return flat
}

// Handle is part of slog.Handler.
func (l Log) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.Clone(l.attrs)
	for attr := range record.Attrs {
		attrs = flatten(attrs, l.group, attr)
	}
	speaker, attrs := speakerOf(attrs)
	var head, below bytes.Buffer
	fmt.Fprintf(&head, "%s %-5s %s%s", record.Time.Format(time.TimeOnly), record.Level, speaker, indented(record.Message))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, attr := range attrs {
		switch key, value := word(attr.Key), strings.TrimRight(attr.Value.String(), "\n"); {
		case !strings.Contains(value, "\n"):
			fmt.Fprintf(&head, " %s=%s", key, word(value))
		case value == l.last && speaker == "":
			fmt.Fprintf(&head, " %s=(as above)", key)
		default:
			l.last = value
			below.WriteString(indented("\n" + key + ":\n" + value))
		}
	}
	_, err := io.WriteString(l.to, Harmless(head.String()+below.String())+"\n")
	return err
}

// speakerOf returns the start of a connector's own line, and the connector's own fields. Of another
// line it returns all fields.
func speakerOf(attrs []slog.Attr) (speaker string, shown []slog.Attr) {
	var connector, from string
	for _, attr := range attrs {
		switch own, isOwn := strings.CutPrefix(attr.Key, "fields."); {
		case isOwn || attr.Key == "dropped_before":
			shown = append(shown, slog.Attr{Key: own, Value: attr.Value})
		case attr.Key == "connector":
			connector = attr.Value.String()
		case attr.Key == "from":
			from = attr.Value.String()
		}
	}
	switch from {
	case "connector":
		return "[" + connector + "] ", shown
	case "stdout", "stderr":
		return "[" + connector + " " + from + "] ", shown
	}
	return "", attrs
}

// indented keeps the later lines of a text from passing for records.
func indented(text string) string {
	return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ")
}

func word(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '=' }) {
		return strconv.Quote(text)
	}
	return text
}
