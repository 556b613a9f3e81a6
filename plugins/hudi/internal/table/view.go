package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sinkhost/sinkhost/plugins/hudi/internal/keys"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
)

// Definition is a table's layout and columns at one moment.
type Definition struct {
	Name   string
	Layout keys.Layout
	// Schema has no columns if neither a commit nor the table's properties name any.
	Schema   *schema.Schema
	Timeline Timeline
}

// ErrMissing is in the error for a folder that holds no table.
var ErrMissing = errors.New("does not exist")

// Load reads the table's definition, and refuses a table that the connector cannot keep right. It changes nothing.
func (t *Table) Load(ctx context.Context) (*Definition, error) {
	file, err := t.Store.Get(ctx, t.propertiesFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, t.Mismatch("%w", ErrMissing)
	} else if err != nil {
		return nil, err
	}
	p := parseProperties(file)
	d := &Definition{Name: p[nameProperty]}
	if d.Layout, err = p.layout(); err != nil {
		return nil, t.Mismatch("%w", err)
	}
	var folders []string
	if d.Timeline, folders, err = t.listMeta(ctx); err != nil {
		return nil, err
	}
	if slices.Contains(folders, "metadata") {
		if live, err := t.has(ctx, t.At(metaFolder, "metadata", metaFolder, "hoodie.properties")); err != nil {
			return nil, err
		} else if live {
			return nil, t.Mismatch("has a metadata table, which our commits would leave stale; have Hudi remove it, by one write with hoodie.metadata.enable=false")
		}
	}
	text, err := t.latestSchema(ctx, d.Timeline)
	if err != nil {
		return nil, err
	}
	if text == "" {
		text = p[schemaProperty]
	}
	if text == "" {
		d.Schema = schema.Empty(d.Name)
	} else if d.Schema, err = schema.Parse(text); err != nil {
		return nil, t.Mismatch("has columns that cannot be written: %w", err)
	}
	return d, nil
}

func (t *Table) latestSchema(ctx context.Context, l Timeline) (string, error) {
	for _, i := range slices.Backward(l.commits()) {
		c, err := t.readCommit(ctx, i)
		switch {
		case err != nil:
			return "", err
		case c.Extra["latest_schema"] != "":
			return "", t.Mismatch("evolves its schema on read (hoodie.schema.on.read.enable), which is not supported")
		case c.Extra["schema"] != "" && c.Extra["schema"] != `"null"`:
			return c.Extra["schema"], nil
		}
	}
	return "", nil
}

// View is the table as a commit finds it.
type View struct {
	*Table
	*Definition
	past Past
	// start is the time before which a file counts as committed, because its instant has been archived.
	start   string
	written map[string]Instant
	// replaced has the file groups that a replacecommit has ended, and busy the commits of other programs that
	// are under way, by partition and file id. An empty id stands for any.
	replaced map[[2]string]bool
	busy     map[[2]string]string
}

// View reads the table, none of whose pending instants may be a live one of ours.
func (t *Table) View(ctx context.Context, past Past) (*View, error) {
	d, err := t.Load(ctx)
	if err != nil {
		return nil, err
	}
	if d.Timeline, err = t.Sweep(ctx, d.Timeline, past); err != nil {
		return nil, err
	}
	v := &View{Table: t, Definition: d, past: past, start: past.Archived, written: map[string]Instant{}, replaced: map[[2]string]bool{}, busy: map[[2]string]string{}}
	// A savepoint can keep its commit on the timeline while later ones are archived.
	for _, i := range d.Timeline.commits() {
		if !slices.ContainsFunc(d.Timeline, func(s Instant) bool { return s.Action == "savepoint" && s.Time == i.Time }) {
			v.start = max(v.start, i.Time)
			break
		}
	}
	for _, i := range d.Timeline.where(Instant.writes) {
		if v.written[i.Time] = i; i.Completed && i.Action == commitAction || !i.Completed && !i.Inflight {
			continue
		}
		if err := v.note(ctx, i); err != nil {
			return nil, fmt.Errorf("reading instant %s: %w", i.Time, err)
		}
	}
	return v, nil
}

func (v *View) note(ctx context.Context, i Instant) error {
	c, err := v.readCommit(ctx, i)
	if err != nil {
		return err
	}
	for partition, ids := range c.Replaced {
		for _, id := range ids {
			v.replaced[[2]string{partition, id}] = i.Completed
		}
	}
	for partition, stats := range c.Stats {
		for _, stat := range stats {
			if i.Action == replaceAction {
				stat.FileID = ""
			}
			if !i.Completed {
				v.busy[[2]string{partition, bucketPart(stat.FileID)}] = i.Time
			}
		}
	}
	return nil
}

func (v *View) committed(at string) bool {
	if i, ok := v.written[at]; ok {
		return i.Completed
	}
	return at < v.start && !slices.Contains(v.past.RolledBack, at)
}
