package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
)

// coordinator publishes an epoch's files. They cannot be moved as a group, so it first checks that every
// file is there and then writes an intent marker. From then on the commit only rolls forward, and a staged
// file that is missing was published, even if a reader has taken it away since.
//
// It needs no fence: a deposed coordinator can only repeat a commit that the journal has decided on.
type coordinator struct {
	*bucket
	timeline   string
	generation uint64
	// last is the marker of this coordinator's latest commit. Those of later commits sort after it.
	last string
}

type stage struct {
	id    string
	moves []move
	// found has the sizes of the files that are still staged.
	found map[string]int64
}

func (c *coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	if len(commit.Stages) == 0 {
		return abi.Committed{}, nil
	}
	var all []*stage
	var epochs [][]*stage
	least := commit.Stages[0].ID
	for i, given := range commit.Stages {
		var metadata staged
		if err := json.Unmarshal(given.Metadata, &metadata); err != nil || metadata.Format != stagingFormat {
			return abi.Committed{}, fmt.Errorf("the metadata of stage %s is not of staging format %d", given.ID, stagingFormat)
		}
		if i == 0 || given.Epoch != commit.Stages[i-1].Epoch {
			epochs = append(epochs, nil)
		}
		s := &stage{id: given.ID, moves: movesOf(given, metadata.Files)}
		all, epochs[len(epochs)-1], least = append(all, s), append(epochs[len(epochs)-1], s), min(least, s.id)
	}
	c.last = fmt.Sprintf("%s/%s-commit-%d-%020d-%s", stagingFolder, c.timeline, stagingFormat, commit.Epoch, least)
	repeat, err := c.begin(ctx, all)
	for _, stages := range epochs {
		if err == nil {
			err = s3.Each(stages, func(s *stage) error { return c.rollForward(ctx, s, repeat) })
		}
	}
	return abi.Committed{}, err
}

// begin writes the marker, unless an earlier call has. It looks for that after the staged files, so that
// another coordinator cannot move one unnoticed in between.
func (c *coordinator) begin(ctx context.Context, stages []*stage) (repeat bool, err error) {
	if err := s3.Each(stages, func(s *stage) (err error) {
		s.found, err = c.listStaging(ctx, s.id+"-")
		return err
	}); err != nil {
		return false, err
	}
	if _, err := c.client.Size(ctx, c.object(c.last)); !errors.Is(err, fs.ErrNotExist) {
		return true, err
	}
	if err := s3.Each(stages, func(s *stage) error { return c.verify(ctx, s) }); err != nil {
		return false, err
	}
	return false, c.client.Put(ctx, c.object(c.last), strconv.AppendUint(nil, c.generation, 10))
}

// verify finds each file whole, staged or published.
func (c *coordinator) verify(ctx context.Context, s *stage) error {
	for _, m := range s.moves {
		size, there := s.found[m.from]
		if there && size != m.size {
			return fmt.Errorf("the staged file %s has %d bytes instead of %d; nothing was published", c.object(m.from), size, m.size)
		} else if there {
			continue
		}
		if done, err := c.published(ctx, m); err != nil {
			return err
		} else if !done {
			return fmt.Errorf("the staged file %s is gone; nothing was published", c.object(m.from))
		}
	}
	return nil
}

func (c *coordinator) rollForward(ctx context.Context, s *stage, repeat bool) error {
	for _, m := range s.moves {
		var copied bool
		var err error
		if repeat { // a second copy would tell the bucket's subscribers of the file again
			copied, err = c.published(ctx, m)
		}
		switch _, staged := s.found[m.from]; {
		case err != nil:
		case !staged && repeat && !copied:
			slog.Warn("a file of an interrupted commit is neither staged nor published; its rows are lost unless a reader has taken it", "file", c.object(m.to).String())
		case !staged:
		case copied:
			err = c.client.Delete(ctx, c.object(m.from))
		default:
			err = c.move(ctx, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// move publishes a file that was staged a moment ago, and that another coordinator may have moved since.
func (c *coordinator) move(ctx context.Context, m move) error {
	if err := c.publish(ctx, m); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if done, err := c.published(ctx, m); err != nil || done {
		return err
	}
	return fmt.Errorf("the staged file %s was removed during the commit, and is not published", c.object(m.from))
}

// Settle removes the markers that have done their work. It spares those that a successor has written.
func (c *coordinator) Settle(ctx context.Context) error {
	markers, err := c.listStaging(ctx, c.timeline+"-")
	if err != nil {
		return err
	}
	for marker := range markers {
		if c.last != "" && marker > c.last {
			continue
		} else if c.last == "" {
			text, err := c.client.Get(ctx, c.object(marker))
			if generation, _ := strconv.ParseUint(string(text), 10, 64); errors.Is(err, fs.ErrNotExist) || generation > c.generation {
				continue
			} else if err != nil {
				return err
			}
		}
		if err := c.client.Delete(ctx, c.object(marker)); err != nil {
			return err
		}
	}
	return nil
}

func (c *coordinator) Abort(ctx context.Context, abort abi.Abort) error {
	ids := abort.Stages
	if abort.Timeline {
		ids = append(ids, c.timeline)
	}
	return s3.Each(ids, func(id string) error { return c.store.Purge(ctx, c.location(stagingFolder), id+"-") })
}
