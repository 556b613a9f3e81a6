// Package audit keeps a record of what was loaded and what was denied, in files of JSON lines.
package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// The kinds of event.
const (
	Loaded        = "module_loaded"
	Refused       = "module_refused"
	RolledBack    = "module_rolled_back"
	Removed       = "module_removed"
	SinkWentBack  = "sink_went_back"
	ConfigLoaded  = "config_loaded"
	ConfigRefused = "config_refused"
	GrantDenied   = "grant_denied"
	QuotaDenied   = "quota_denied"
	AccessDenied  = "access_denied"
)

const (
	version = 1
	// A file is set aside at fileSize, and files of them are kept.
	fileSize = 16 << 20
	files    = 4
	// Events that a tenant or a stranger can cause at will are kept at one a second, after a burst.
	burst     = 100
	maxDetail = 2000
)

// Event is one line.
type Event struct {
	Format int       `json:"format"`
	Time   time.Time `json:"time"`
	Kind   string    `json:"event"`
	// Tenant is empty for what concerns the whole host.
	Tenant string `json:"tenant,omitempty"`
	// Actor is who asked: a credential, a client's address or a file.
	Actor     string `json:"actor,omitempty"`
	Sink      string `json:"sink,omitempty"`
	Connector string `json:"connector,omitempty"`
	Version   string `json:"version,omitempty"`
	SHA256    string `json:"sha256,omitempty"`
	Detail    string `json:"detail,omitempty"`
	// Omitted is how many events of this tenant and kind were left out since the last.
	Omitted int64 `json:"omitted,omitempty"`
}

// Key names the events of one kind and tenant.
type Key struct{ Tenant, Kind string }

type tally struct {
	total, omitted int64
	paid           time.Time
}

// Log is an open audit log. It is safe for concurrent use.
type Log struct {
	dir string
	log *slog.Logger

	mu      sync.Mutex
	tallies map[Key]*tally
}

// Open returns the audit log in a folder. Its failures to write go to log.
func Open(dir string, log *slog.Logger) (*Log, error) {
	return &Log{dir: dir, log: log, tallies: map[Key]*tally{}}, os.MkdirAll(dir, 0o700)
}

func (l *Log) path(age int) string {
	if age == 0 {
		return filepath.Join(l.dir, "audit.jsonl")
	}
	return filepath.Join(l.dir, fmt.Sprintf("audit.%d.jsonl", age))
}

// Record appends an event.
func (l *Log) Record(e Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.Format, e.Time, e.Detail = version, time.Now().UTC(), e.Detail[:min(len(e.Detail), maxDetail)]
	t := l.tallies[Key{e.Tenant, e.Kind}]
	if t == nil {
		t = &tally{}
		l.tallies[Key{e.Tenant, e.Kind}] = t
	}
	if t.total++; strings.HasSuffix(e.Kind, "_denied") || e.Kind == Refused || e.Kind == SinkWentBack {
		if t.paid.After(e.Time) {
			t.omitted++
			return
		}
		if saved := e.Time.Add(-burst * time.Second); t.paid.Before(saved) {
			t.paid = saved
		}
		t.paid = t.paid.Add(time.Second)
	}
	e.Omitted, t.omitted = t.omitted, 0
	if err := l.write(e); err != nil {
		l.log.Error("cannot write the audit log", "event", e.Kind, "error", err)
	}
}

func (l *Log) write(e Event) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if info, err := os.Stat(l.path(0)); err == nil && info.Size() >= fileSize {
		for age := files - 1; age > 0; age-- {
			_ = os.Rename(l.path(age-1), l.path(age)) // a young log has no older files
		}
	}
	file, err := os.OpenFile(l.path(0), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

// Totals counts the events since the process started, omitted ones too.
func (l *Log) Totals() map[Key]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := map[Key]int64{}
	for key, t := range l.tallies {
		totals[key] = t.total
	}
	return totals
}

// Last returns the last events that keep accepts, oldest first, from the newest two files.
func (l *Log) Last(limit int, keep func(Event) bool) (events []Event, err error) {
	for _, path := range []string{l.path(1), l.path(0)} {
		file, err := os.Open(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(file)
		for lines.Scan() {
			var e Event
			if json.Unmarshal(lines.Bytes(), &e) == nil && keep(e) { // a crash can leave half a line
				events = append(events, e)
				events = events[max(0, len(events)-limit):]
			}
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return nil, err
		}
	}
	return events, nil
}
