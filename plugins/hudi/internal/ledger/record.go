package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

const (
	format = 1
	folder = "ledger"
	// Once there are more than maxRecords, all but the last keptRecords are removed.
	maxRecords  = 32
	keptRecords = 8
	// maxRolledBack bounds Past.RolledBack.
	maxRolledBack = 256
)

// record is one step. It has at most one of Turn, Rollback and Upkeep; with none, the table is at rest.
type record struct {
	Format int `json:"format"`
	state
	Turn     *turn           `json:"turn,omitempty"`
	Rollback *table.Rollback `json:"rollback,omitempty"`
	Upkeep   *table.Upkeep   `json:"upkeep,omitempty"`

	number uint64
}

// state is handed on from record to record, so that only the last is ever read.
type state struct {
	table.Past
	// Last is the latest time that was given to an instant.
	Last string `json:"last,omitempty"`
	// Sinks has the coordinators, by timeline.
	Sinks map[string]sink `json:"sinks,omitempty"`
}

type sink struct {
	Generation uint64   `json:"generation,string"`
	Done       Progress `json:"done"`
}

// Progress is how far a coordinator's commit has got.
type Progress struct {
	Epoch uint64 `json:"epoch,string"`
	// Stages is a digest of the commit's stages, and Instants the number of its epochs that are done.
	Stages   string `json:"stages"`
	Instants int    `json:"instants"`
}

// excludes reports whether a commit comes too late after this one, of which it is no repeat.
func (p Progress) excludes(other Progress) bool {
	return p.Stages != "" && p.Stages != other.Stages && p.Epoch >= other.Epoch
}

// turn is a commit that is under way.
type turn struct {
	Time string `json:"time"`
	// Timeline and Progress are empty for a local writer's.
	Timeline string   `json:"timeline,omitempty"`
	Progress Progress `json:"progress,omitzero"`
	Stages   []string `json:"stages"`
	// Patience is how long others are to wait for a sign of life.
	Patience time.Duration `json:"patience_ns"`
	// Paths are the files that it may write. They give way to Decided when all are written.
	Paths   []string      `json:"paths,omitempty"`
	Decided *table.Commit `json:"decided,omitempty"`
}

func (r *record) atRest() bool { return r.Turn == nil && r.Rollback == nil && r.Upkeep == nil }

// next returns a successor at rest, which may be changed freely.
func (r *record) next() *record {
	n := &record{Format: format, state: r.state, number: r.number + 1}
	n.RolledBack, n.Sinks = append([]string(nil), r.RolledBack...), map[string]sink{}
	maps.Copy(n.Sinks, r.Sinks)
	return n
}

func (l *Ledger) location(number uint64) string {
	return l.Table.Own(folder, fmt.Sprintf("%020d", number))
}

// numbers lists the records. Without any, last is 0.
func (l *Ledger) numbers(ctx context.Context) (all []uint64, last uint64, err error) {
	entries, err := l.Table.Store.List(ctx, l.Table.Own(folder), "")
	for _, entry := range entries {
		if n, err := strconv.ParseUint(entry.Name, 10, 64); err == nil && len(entry.Name) == 20 {
			all, last = append(all, n), n
		}
	}
	return all, last, err
}

// head returns the last record. A process that slept can write any number again that has been removed, so a
// record counts only if it is still the last after it was read: the last is never removed.
func (l *Ledger) head(ctx context.Context) (*record, error) {
	var read *record
	for missing := uint64(0); ; {
		_, last, err := l.numbers(ctx)
		if err != nil || last == 0 {
			return &record{}, err
		} else if read != nil && read.number == last {
			return read, nil
		}
		file, err := l.Table.Store.Get(ctx, l.location(last))
		if errors.Is(err, fs.ErrNotExist) && missing != last {
			read, missing = nil, last
			continue
		} else if err != nil {
			return nil, err
		}
		if read = (&record{number: last}); json.Unmarshal(file, read) != nil || read.Format != format {
			return nil, abi.Errorf(abi.TargetMismatch, "%s is damaged, or not of format %d", l.location(last), format)
		}
	}
}

// errOvertaken says that the ledger has gone on, so that the caller must look again before it acts.
var errOvertaken = errors.New("another writer has gone on")

// put appends a record. After errOvertaken it may have been taken and followed already, or never count.
func (l *Ledger) put(ctx context.Context, r *record) error {
	file, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := l.Table.Store.PutNew(ctx, l.location(r.number), file); errors.Is(err, fs.ErrExist) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	all, last, err := l.numbers(ctx)
	if err != nil {
		return err
	}
	// A slow listing of a folder misses later records if they are removed meanwhile, but this one goes before them.
	switch stored, err := l.Table.Store.Get(ctx, l.location(r.number)); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case last != r.number || !bytes.Equal(stored, file):
		return errOvertaken
	case len(all) <= maxRecords || !r.atRest():
		return nil
	}
	var old []string
	for _, number := range all[:len(all)-keptRecords] {
		old = append(old, l.location(number))
	}
	return l.Table.Store.Remove(ctx, old...)
}

// moved reports whether the record is known to be the last no more.
func (l *Ledger) moved(ctx context.Context, r *record) bool {
	_, last, err := l.numbers(ctx)
	return err == nil && last != r.number
}
