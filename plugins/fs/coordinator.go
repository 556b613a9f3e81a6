package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
)

// coordinator publishes an epoch's files. Renames are not atomic as a group, so it first checks that
// every file is there and then writes an intent marker. From then on the commit only rolls forward,
// and a staged file that is missing was published, even if a reader has taken it away since.
//
// It needs no fence: a deposed coordinator can only repeat the renames of a commit that the journal
// has decided on.
type coordinator struct {
	folder     folder
	timeline   string
	generation uint64
}

// intent is the text of the marker.
const intent = "format %d epoch %d generation %d\n"

func (c *coordinator) markerPath() string {
	return fmt.Sprintf("%s/%s%s-commit", c.folder, stagingPrefix, c.timeline)
}

func (c *coordinator) Commit(_ context.Context, commit abi.Commit) (abi.Committed, error) {
	var moves []move
	for _, stage := range commit.Stages {
		var s staged
		if err := json.Unmarshal(stage.Metadata, &s); err != nil || s.Format != stagingFormat {
			return abi.Committed{}, fmt.Errorf("the metadata of stage %s is not of staging format %d", stage.ID, stagingFormat)
		}
		moves = append(moves, c.folder.moves(stage, s.Files)...)
	}
	epoch, _, err := c.marked()
	if err != nil {
		return abi.Committed{}, err
	}
	if epoch == nil || *epoch != commit.Epoch {
		if err := verify(moves); err != nil {
			return abi.Committed{}, disk.Classify(err)
		}
		if err := c.mark(commit.Epoch); err != nil {
			return abi.Committed{}, disk.Classify(err)
		}
	}
	return abi.Committed{}, disk.Classify(c.folder.publish(moves, true))
}

// marked reads the marker. The epoch is nil without one, or if a crash cut it short: no rename can have followed that.
func (c *coordinator) marked() (epoch *uint64, generation uint64, err error) {
	text, err := os.ReadFile(c.markerPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, disk.Classify(err)
	}
	var format, number uint64
	if n, _ := fmt.Sscanf(string(text), intent, &format, &number, &generation); n == 3 && format == stagingFormat && bytes.HasSuffix(text, []byte("\n")) {
		epoch = &number
	}
	return epoch, generation, nil
}

// verify finds each file whole, staged or published. It looks in that order, in which a concurrent
// rename cannot hide one.
func verify(moves []move) error {
	for _, m := range moves {
		info, err := os.Stat(m.from)
		if errors.Is(err, fs.ErrNotExist) {
			info, err = os.Stat(m.to)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the staged file %s is gone; nothing was published", m.from)
		case err != nil:
			return err
		case info.Size() != m.size:
			return fmt.Errorf("the staged file %s has %d bytes instead of %d; nothing was published", m.from, info.Size(), m.size)
		}
	}
	return nil
}

func (c *coordinator) mark(epoch uint64) error {
	marker, err := os.Create(c.markerPath())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(marker, intent, stagingFormat, epoch, c.generation)
	if err := errors.Join(err, marker.Sync(), marker.Close()); err != nil {
		return err
	}
	return disk.Sync(string(c.folder))
}

// Settle removes the marker, which has done its work once the host will not repeat the commit. It spares a
// successor's.
func (c *coordinator) Settle(context.Context) error {
	if _, generation, err := c.marked(); err != nil || generation > c.generation {
		return err
	}
	return disk.Remove(c.markerPath())
}

func (c *coordinator) Abort(_ context.Context, abort abi.Abort) error {
	ids := abort.Stages
	if abort.Timeline {
		ids = append(ids, c.timeline)
	}
	removed, err := c.folder.discard(ids)
	if removed {
		err = disk.Sync(string(c.folder))
	}
	return disk.Classify(err)
}

func (*coordinator) Close() error { return nil }
