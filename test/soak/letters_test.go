package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/sink/operator"
	"github.com/sinkhost/sinkhost/test/engine"
)

// letterBox is a target whose owner reads and discards the dead letters, which the journal keeps until then.
type letterBox struct {
	engine.Target
	api  remote.Client
	sink string
	// owed is, for each spoiled row, how often it has arrived less how often its letter has.
	owed map[engine.Row]int
}

func spoiled(r engine.Row) bool { return r.ID%64 == 0 }

// spoil gives some rows a twin that is too long for its column.
func (j *job) spoil() {
	box := &letterBox{Target: j.Audit.Target, api: j.owner.api, sink: j.Sink.Name, owed: map[engine.Row]int{}}
	j.Audit.Target, j.lastCheck, j.Sink.Properties["on_error"] = box, box.check, "dead-letter"
	j.Append = func(rows *batch.Builder, r engine.Row) error {
		err := rows.Append(batch.Insert, r.ID, r.Run, "fits")
		if spoiled(r) {
			err = errors.Join(err, rows.Append(batch.Insert, r.ID, r.Run, strings.Repeat("too long ", 10)))
		}
		return err
	}
}

func (b *letterBox) Take() ([]engine.Row, error) {
	rows, err := b.Target.Take()
	if err != nil || !slices.ContainsFunc(rows, spoiled) {
		return rows, err
	}
	for _, r := range rows {
		if spoiled(r) {
			b.owed[r]++
		}
	}
	return rows, b.empty()
}

func (b *letterBox) empty() error {
	ctx := context.Background()
	path, err := b.api.Find(ctx, b.sink)
	if err != nil {
		return err
	}
	var export bytes.Buffer
	if err := b.api.Copy(ctx, path+"/dead-letters", &export); err != nil {
		return err
	}
	var letters []operator.Letter
	for line := range bytes.Lines(export.Bytes()) {
		var letter operator.Letter
		var r engine.Row
		if err := errors.Join(json.Unmarshal(line, &letter), json.Unmarshal(letter.Row, &r)); err != nil {
			return err
		}
		b.owed[r]--
		letters = append(letters, letter)
	}
	if len(letters) > 0 {
		_, err = b.api.Order(ctx, path+"/dead-letters/discard", admin.Order{Letters: letters})
	}
	return err
}

func (b *letterBox) check() error {
	if err := b.empty(); err != nil {
		return err
	} else if len(b.owed) == 0 {
		return errors.New("no row was spoiled")
	}
	for r, owed := range b.owed {
		if owed != 0 {
			return fmt.Errorf("the dead letters of row %d of run %d are off by %d", r.ID, r.Run, -owed)
		}
	}
	return nil
}
