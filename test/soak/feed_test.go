package soak

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/rig"
)

// feed is a stored pipeline, and the writer of the file that it follows.
type feed struct {
	name   string
	owner  *account
	file   *os.File
	target engine.Target
	// seen has an entry for each row that was written.
	seen    []bool
	arrived int
}

func (s *soak) addPipelines(owner *account) {
	add := func(name string, to destination) {
		file, err := os.Create(filepath.Join(owner.dir, name+".csv"))
		rig.Must(s.t, err)
		s.t.Cleanup(func() { _ = file.Close() })
		_, err = file.WriteString("id,run,note\n")
		rig.Must(s.t, err)
		_, err = owner.api.ChangePipeline(s.t.Context(), "", map[string]any{
			"name": name, "sink": to.properties, "checkpoint_interval": commitEvery.String(),
			"source": map[string]string{"connector": "file", "path": file.Name(), "columns": "id bigint, run integer, note text", "watch": (commitEvery / 2).String()},
		})
		rig.Must(s.t, err)
		s.pipelines = append(s.pipelines, &feed{name: name, owner: owner, file: file, target: to.Target})
	}
	add("piped_files", s.folder(owner, "piped_files"))
	add("piped_rows", s.table(owner, "piped_rows", ""))
}

// work writes more often than the pipeline commits, so that each commit has rows.
func (f *feed) work(ctx context.Context) error {
	ticker := time.NewTicker(commitEvery / 2)
	defer ticker.Stop()
	for tick(ctx, ticker) {
		if _, err := fmt.Fprintf(f.file, "%d,1,from a file\n", len(f.seen)); err != nil {
			return err
		}
		if f.seen = append(f.seen, false); len(f.seen)%20 == 0 {
			if err := f.take(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *feed) take() error {
	rows, err := f.target.Take()
	for _, r := range rows {
		if r.ID >= int64(len(f.seen)) || f.seen[r.ID] {
			return fmt.Errorf("row %d of %d is doubled, or was never written", r.ID, len(f.seen))
		}
		f.seen[r.ID] = true
	}
	f.arrived += len(rows)
	return err
}

func (f *feed) order(ctx context.Context, verb pipeline.Verb, groups ...int) (pipeline.Details, error) {
	return f.owner.api.ChangePipeline(ctx, "/"+f.name+"/"+string(verb), pipeline.Arguments{Groups: groups})
}

// finish returns the number of rows, once each has arrived and no more can.
func (f *feed) finish(t *testing.T) int64 {
	rig.Eventually(t, fmt.Sprintf("all rows of %s's %s have arrived", f.owner.name, f.name), func() bool {
		rig.Must(t, f.take())
		return f.arrived == len(f.seen)
	})
	_, err := f.order(t.Context(), pipeline.Suspend)
	rig.Must(t, err)
	rig.Must(t, f.take())
	rig.Must(t, (&engine.Audit{Target: f.target}).CheckStaging())
	return int64(f.arrived)
}
