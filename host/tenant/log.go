package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sinkhost/sinkhost/host/grant/quota"
)

const (
	// recentBytes is how much of its log a tenant can read back.
	recentBytes = 256 << 10
	// lineCost stands for what every line takes beside its own text.
	lineCost = 200
)

// recent holds the end of a tenant's log, a JSON object for each line.
type recent struct {
	mu    sync.Mutex
	lines []json.RawMessage
	size  int
}

func (r *recent) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines, r.size = append(r.lines, slices.Clone(line)), r.size+len(line)
	for r.size > recentBytes {
		r.size -= len(r.lines[0])
		r.lines[0], r.lines = nil, r.lines[1:]
	}
	return len(line), nil
}

// Recent returns up to limit of the last lines of the tenant's log, oldest first.
func (t *Tenant) Recent(limit int) []json.RawMessage {
	t.recent.mu.Lock()
	defer t.recent.mu.Unlock()
	return append([]json.RawMessage{}, t.recent.lines[max(0, len(t.recent.lines)-limit):]...)
}

// limited writes to the host's log and to the tenant's own, and drops what is over the allowance.
type limited struct {
	host, own slog.Handler
	account   *quota.Account
	dropped   *atomic.Int64
	// attrs is the size of what every line of this handler repeats.
	attrs int
}

func (t *Tenant) newLog(host *slog.Logger, account *quota.Account) *slog.Logger {
	own := slog.NewJSONHandler(&t.recent, &slog.HandlerOptions{Level: slog.LevelDebug})
	return slog.New(limited{host: host.Handler(), own: own, account: account, dropped: &atomic.Int64{}}).With("tenant", t.Name)
}

func (l limited) Enabled(ctx context.Context, level slog.Level) bool {
	return l.host.Enabled(ctx, level)
}

func (l limited) Handle(ctx context.Context, record slog.Record) error {
	size := lineCost + l.attrs + len(record.Message)
	for attr := range record.Attrs {
		size += len(attr.String())
	}
	if !l.account.Allow(quota.LogBytes, int64(size)) {
		if l.dropped.Add(1) > 1 {
			return nil
		}
		record = slog.NewRecord(record.Time, slog.LevelWarn, "log lines are being dropped", 0)
		record.Add("quota", quota.LogBytes.String())
		l.account.Spend(quota.LogBytes, int64(lineCost+l.attrs))
	} else if dropped := l.dropped.Swap(0); dropped > 0 {
		record = record.Clone()
		record.Add("dropped_before", dropped)
	}
	return errors.Join(l.host.Handle(ctx, record), l.own.Handle(ctx, record))
}

func (l limited) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		l.attrs += len(attr.String())
	}
	l.host, l.own = l.host.WithAttrs(attrs), l.own.WithAttrs(attrs)
	return l
}

func (l limited) WithGroup(name string) slog.Handler {
	l.host, l.own = l.host.WithGroup(name), l.own.WithGroup(name)
	return l
}
