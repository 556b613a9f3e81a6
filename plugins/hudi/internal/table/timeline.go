package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// The actions that the connector knows.
const (
	commitAction   = "commit"
	replaceAction  = "replacecommit"
	rollbackAction = "rollback"
	cleanAction    = "clean"
)

// mark is in every file that the connector puts on a timeline, and in no other program's.
const mark = "sinkhost.format"

// Instant is one action on the timeline, in the states that it has files for.
type Instant struct {
	Time, Action                   string
	Requested, Inflight, Completed bool
}

// Timeline is the active timeline, oldest first.
type Timeline []Instant

func (i Instant) writes() bool { return i.Action == commitAction || i.Action == replaceAction }

func (i Instant) requestedFile() string { return i.completedFile() + ".requested" }
func (i Instant) completedFile() string { return metaFolder + "/" + i.Time + "." + i.Action }

func (i Instant) inflightFile() string {
	if i.Action == commitAction {
		return metaFolder + "/" + i.Time + ".inflight"
	}
	return i.completedFile() + ".inflight"
}

func (i Instant) latestFile() string {
	if i.Completed {
		return i.completedFile()
	} else if i.Inflight {
		return i.inflightFile()
	}
	return i.requestedFile()
}

// ListTimeline lists the active timeline.
func (t *Table) ListTimeline(ctx context.Context) (Timeline, error) {
	timeline, _, err := t.listMeta(ctx)
	return timeline, err
}

func (t *Table) listMeta(ctx context.Context) (timeline Timeline, folders []string, err error) {
	entries, err := t.Store.List(ctx, t.At(metaFolder), "")
	found := map[[2]string]int{}
	for _, entry := range entries {
		at, rest, _ := strings.Cut(entry.Name, ".")
		action, state, _ := strings.Cut(rest, ".")
		if action == "inflight" && state == "" {
			action, state = commitAction, "inflight"
		}
		if entry.Folder {
			folders = append(folders, entry.Name)
		}
		if entry.Folder || !isTime(at) || action == "" || state != "" && state != "requested" && state != "inflight" {
			continue
		}
		i, ok := found[[2]string{at, action}]
		if !ok {
			i, timeline = len(timeline), append(timeline, Instant{Time: at, Action: action})
			found[[2]string{at, action}] = i
		}
		instant := &timeline[i]
		instant.Requested, instant.Inflight, instant.Completed = instant.Requested || state == "requested", instant.Inflight || state == "inflight", instant.Completed || state == ""
	}
	return timeline, folders, err
}

func isTime(text string) bool { return len(text) >= 14 && strings.Trim(text, "0123456789") == "" }

const secondsLayout = "20060102150405"

// Next returns the time of a new instant: now in UTC, or else just after both the timeline's last and another.
func (l Timeline) Next(now time.Time, another string) (string, error) {
	spell := func(t time.Time) string { return strings.Replace(t.UTC().Format(secondsLayout+".000"), ".", "", 1) }
	last := another
	if len(l) > 0 {
		last = max(last, l[len(l)-1].Time)
	}
	if next := spell(now); next > last {
		return next, nil
	}
	padded := last + "00000000000000000"
	at, err := time.Parse(secondsLayout+".000", padded[:14]+"."+padded[14:17])
	if next := spell(at.Add(time.Millisecond)); err == nil && next > last {
		return next, nil
	}
	return "", fmt.Errorf("no time can follow the table's instant %.40s", last)
}

// Commit returns the commit of that time, which has no state if the timeline lacks it.
func (l Timeline) Commit(at string) Instant {
	if i := slices.IndexFunc(l, func(i Instant) bool { return i.Time == at && i.Action == commitAction }); i >= 0 {
		return l[i]
	}
	return Instant{Time: at, Action: commitAction}
}

func (l Timeline) where(keep func(Instant) bool) Timeline {
	return slices.DeleteFunc(slices.Clone(l), func(i Instant) bool { return !keep(i) })
}

func (l Timeline) commits() Timeline {
	return l.where(func(i Instant) bool { return i.writes() && i.Completed })
}

// Overtaken reports whether a commit other than that of a time has begun, gone on or gone away since the
// earlier listing.
func (l Timeline) Overtaken(earlier Timeline, own string) bool {
	others := func(i Instant) bool { return i.writes() && i.Time != own }
	return !slices.Equal(l.where(others), earlier.where(others))
}

// WasArchived says of a commit that has no file left on the timeline whether it was completed and
// archived. Otherwise one of Hudi's own writers has rolled it back.
func (t *Table) WasArchived(ctx context.Context, l Timeline, at string) (bool, error) {
	if commits := l.commits(); len(commits) == 0 || commits[0].Time < at {
		return false, nil
	}
	for _, i := range l.where(func(i Instant) bool { return i.Action == rollbackAction }) {
		if file, err := t.Store.Get(ctx, t.At(i.latestFile())); err != nil || bytes.Contains(file, []byte(at)) {
			return false, err
		}
	}
	return true, nil
}

// Sweep removes the instants that one of our processes wrote late, after they had been rolled back or
// archived, and returns the others. Such a file would move the timeline's start back, and so make readers
// doubt the commits that were archived.
func (t *Table) Sweep(ctx context.Context, l Timeline, past Past) (kept Timeline, err error) {
	for _, i := range l {
		if i.Time < past.Archived || slices.Contains(past.RolledBack, i.Time) {
			file, err := t.Store.Get(ctx, t.At(i.latestFile()))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			if err != nil || bytes.Contains(file, []byte(mark)) {
				if err := t.Remove(ctx, i.requestedFile(), i.inflightFile(), i.completedFile()); err != nil {
					return nil, err
				}
				continue
			}
		}
		kept = append(kept, i)
	}
	return kept, nil
}

// Past is what the connector knows of the instants that are no longer on the timeline.
type Past struct {
	// Archived is the time before which it has archived every instant, and Archive the last file's number.
	Archived string `json:"archived,omitempty"`
	Archive  int    `json:"archive,omitempty"`
	// RolledBack has the latest of its commits that were, oldest first.
	RolledBack []string `json:"rolled_back,omitempty"`
}
