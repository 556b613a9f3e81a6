package main

import (
	"encoding/csv"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
)

var (
	must  = rig.Must
	notes = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), batch.Col("note", batch.Varchar)}}
)

func newHost(t *testing.T, properties ...string) (*sinktest.Host, string) {
	dir := filepath.Join(t.TempDir(), "a folder", "below")
	return sinktest.New(t, connector{}, abi.Sink{Schema: notes, Properties: rig.With(map[string]string{"fs.path": dir}, properties...)}), dir
}

func rows(t *testing.T, from, to int) *batch.Batch {
	b := batch.NewBuilder(&notes)
	for id := from; id <= to; id++ {
		must(t, b.Append(batch.Insert, id, "n"))
	}
	return b.Batch()
}

func stage(t *testing.T, h *sinktest.Host, mode abi.CommitMode, epoch uint64, batches ...*batch.Batch) abi.Stage {
	t.Helper()
	w, err := h.NewWriter(mode)
	must(t, err)
	for _, b := range batches {
		must(t, w.Write(epoch, b))
	}
	s, err := w.Checkpoint(epoch)
	must(t, err)
	return s
}

func commit(h *sinktest.Host, epoch uint64, stages ...abi.Stage) error {
	c, err := h.NewCoordinator()
	if err == nil {
		_, err = c.Commit(epoch, stages...)
	}
	return err
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

// layout returns the ids in each committed file, in order of name.
func layout(t *testing.T, dir string) (files []string) {
	committed, _ := rig.Files(t, dir)
	for _, path := range committed {
		text, err := os.ReadFile(path)
		must(t, err)
		files = append(files, strings.TrimSpace(strings.NewReplacer(`{"id":`, "", `,"note":"n"}`+"\n", " ").Replace(string(text))))
	}
	return files
}

func staging(t *testing.T, dir string) []string {
	_, names := rig.Files(t, dir)
	return names
}

func TestFilesAppearOnlyAtTheCommitAndSortInOrder(t *testing.T) {
	h, dir := newHost(t, "max_row_count=3")
	late, early := stage(t, h, abi.Coordinated, 10, rows(t, 8, 8)), stage(t, h, abi.Coordinated, 9, rows(t, 1, 2), rows(t, 3, 7))
	want(t, "before the commit", layout(t, dir), nil)
	c, err := h.NewCoordinator()
	must(t, err)
	_, err = c.Commit(10, late, early)
	must(t, errors.Join(err, c.Settle()))
	want(t, "files", layout(t, dir), []string{"1 2 3", "4 5 6", "7", "8"})
	want(t, "staging", staging(t, dir), nil)
}

func TestADeposedCoordinatorSparesItsSuccessorsMarker(t *testing.T) {
	h, dir := newHost(t)
	deposed, err := h.NewCoordinator()
	staged := stage(t, h, abi.Coordinated, 1, rows(t, 1, 1))
	must(t, errors.Join(err, commit(h, 1, staged), deposed.Settle()))
	taken, _ := rig.Files(t, dir)
	must(t, errors.Join(os.Remove(taken[0]), commit(h, 1, staged)))
	last, err := h.NewCoordinator()
	must(t, errors.Join(err, last.Settle()))
	want(t, "files and staging", append(layout(t, dir), staging(t, dir)...), nil)
}

func TestNamesAreNeverReused(t *testing.T) {
	h, dir := newHost(t)
	for id := 1; id <= 3; id++ { // one epoch number, one clock second, three writers
		stage(t, h, abi.Local, 1, rows(t, id, id))
	}
	want(t, "files", len(layout(t, dir)), 3)
}

func TestSizeLimitEndsAFileAfterAWholeRow(t *testing.T) {
	h, dir := newHost(t, "max_file_size=30")
	stage(t, h, abi.Local, 1, rows(t, 1, 3), rows(t, 4, 5))
	want(t, "files", layout(t, dir), []string{"1 2", "3 4", "5"})
}

func TestTimeStartsFilesAndFolders(t *testing.T) {
	for partition, folders := range map[string][]string{
		"none":  {".", "."},
		"month": {"2026-03", "2026-04", "2026-04"},
		"day":   {"2026-03-31", "2026-04-01", "2026-04-01"},
		"hour":  {"2026-03-31 23:00", "2026-04-01 00:00", "2026-04-01 00:00"},
	} {
		h, dir := newHost(t, "path_partition_prefix="+partition)
		w, err := h.NewWriter(abi.Local)
		must(t, err)
		t.Cleanup(func() { rolling.Now = time.Now })
		for id, second := range []int{58, 61, 72} {
			rolling.Now = func() time.Time {
				return time.Date(2026, 3, 31, 23, 59, second, 0, time.UTC).In(time.FixedZone("", -7200))
			}
			must(t, w.Write(1, rows(t, id, id)))
		}
		_, err = w.Checkpoint(1)
		must(t, err)
		var got []string
		committed, _ := rig.Files(t, dir)
		for _, path := range committed {
			folder, _ := filepath.Rel(dir, filepath.Dir(path))
			got = append(got, folder)
		}
		want(t, partition, got, folders)
	}
}

func TestCSVReadsBack(t *testing.T) {
	h, dir := newHost(t, "encode=CSV", "csv.delimiter=;", "max_row_count=2")
	b := batch.NewBuilder(&notes)
	for id, note := range []any{"a;\"b\"\nc", nil, "é"} {
		must(t, b.Append(batch.Insert, id, note))
	}
	stage(t, h, abi.Local, 1, b.Batch())
	var records [][]string
	committed, _ := rig.Files(t, dir)
	for _, path := range committed {
		text, err := os.ReadFile(path)
		reader := csv.NewReader(strings.NewReader(string(text)))
		reader.Comma = ';'
		some, parseErr := reader.ReadAll()
		must(t, errors.Join(err, parseErr))
		want(t, "extension", filepath.Ext(path), ".csv")
		records = append(records, some...)
	}
	want(t, "records", records, [][]string{{"id", "note"}, {"0", "a;\"b\"\nc"}, {"1", ""}, {"id", "note"}, {"2", "é"}})
}

func TestAChangelogKeepsEveryChange(t *testing.T) {
	h, dir := newHost(t)
	h.Sink.Type, h.Sink.Schema.Key = abi.Upsert, []int{0}
	b := batch.NewBuilder(&notes)
	must(t, errors.Join(b.Append(batch.Insert, 2, "a"), b.Append(batch.UpdateDelete, 2, "b"), b.Append(batch.UpdateInsert, 3, "b"), b.Append(batch.Delete, 3, nil)))
	stage(t, h, abi.Local, 1, b.Batch())
	want(t, "lines", rig.Lines(t, dir), []string{
		`{"op":"Insert","id":2,"note":"a"}`, `{"op":"UpdateDelete","id":2,"note":"b"}`,
		`{"op":"UpdateInsert","id":3,"note":"b"}`, `{"op":"Delete","id":3,"note":null}`,
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for words, properties := range map[string][]string{
		"encode = json, csv or parquet": {"format=csv"},
		"not one of json, csv":          {"encode=avro"},
		"more than the precision":       {"encode=parquet", "parquet.decimal.precision=9"},
		`"op_field"`:                    {"op_field=note"},
		"delimiter":                     {"encode=csv", "csv.delimiter=ab"},
		"minimum":                       {"max_row_count=0"},
	} {
		h, _ := newHost(t, properties...)
		err := h.Validate()
		want(t, "kind", abi.KindOf(err), abi.InvalidConfig)
		rig.WantWords(t, err.Error(), words)
	}
}

func TestACommitCutShortRollsForward(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for published := range 5 {
		h, dir := newHost(t, "max_row_count=1")
		s := stage(t, h, abi.Coordinated, 1, rows(t, 1, 4))
		must(t, commit(h, 1, s))
		// Put the later files back, and let a reader take some of the earlier ones away.
		committed, _ := rig.Files(t, dir)
		var remaining []string
		for n, content := range layout(t, dir) {
			switch {
			case n >= published:
				must(t, os.Rename(committed[n], folder(dir).stagedPath(s.ID, n)))
			case random.IntN(2) == 0:
				must(t, os.Remove(committed[n]))
				continue
			}
			remaining = append(remaining, content)
		}
		must(t, commit(h, 1, s))
		want(t, "files", layout(t, dir), remaining)
	}
}

func TestDamagedStagingPublishesAndDeletesNothing(t *testing.T) {
	for words, damage := range map[string]func(string) error{
		"is gone":             os.Remove,
		"has 5 bytes instead": func(path string) error { return os.Truncate(path, 5) },
	} {
		h, dir := newHost(t, "max_row_count=1")
		must(t, commit(h, 1, stage(t, h, abi.Coordinated, 1, rows(t, 1, 1)))) // leaves its marker behind
		s := stage(t, h, abi.Coordinated, 2, rows(t, 2, 4))
		must(t, damage(folder(dir).stagedPath(s.ID, 2)))
		before := staging(t, dir)
		for range 2 {
			rig.WantWords(t, commit(h, 2, s).Error(), words)
		}
		want(t, "files", layout(t, dir), []string{"1"})
		want(t, "staging", staging(t, dir), before)
	}
}

func TestAbortRemovesOnlyWhatItNames(t *testing.T) {
	h, dir := newHost(t, "max_row_count=1")
	kept, dropped := stage(t, h, abi.Coordinated, 1, rows(t, 1, 2)), stage(t, h, abi.Coordinated, 1, rows(t, 3, 5))
	c, err := h.NewCoordinator()
	must(t, err)
	must(t, os.Remove(folder(dir).stagedPath(dropped.ID, 0))) // as a crash in mid-publishing leaves it
	for range 2 {
		must(t, c.Abort(abi.Abort{Stages: []string{dropped.ID, strings.Repeat("0", 32)}}))
	}
	_, err = c.Commit(1, kept)
	must(t, errors.Join(err, c.Abort(abi.Abort{Timeline: true})))
	want(t, "files", layout(t, dir), []string{"1", "2"})
	want(t, "staging", staging(t, dir), nil)
}
