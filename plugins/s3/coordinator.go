package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
)

// safeAge is one at which no server has expired an upload: a lifecycle rule takes a day at least, and so
// does MinIO by default.
const safeAge = 23 * time.Hour

// coordinator publishes an epoch's files. They cannot be completed as a group, so it first checks that
// every upload is there and then notes its intent. From then on the commit only rolls forward, and an
// upload that is missing was completed, even if a reader has taken its file away since.
//
// It needs no fence: a deposed coordinator can only repeat a commit that the journal has decided on.
type coordinator struct {
	*bucket
	timeline string
	// last is the intent of this coordinator's latest commit.
	last string
}

type stage struct {
	abi.Stage
	files []file
}

func (c *coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	if len(commit.Stages) == 0 {
		return abi.Committed{}, nil
	}
	var epochs [][]stage
	var files []file
	least := commit.Stages[0].ID
	for i, s := range commit.Stages {
		var metadata staged
		if err := json.Unmarshal(s.Metadata, &metadata); err != nil || metadata.Format != stagingFormat {
			return abi.Committed{}, fmt.Errorf("the metadata of stage %s is not of staging format %d", s.ID, stagingFormat)
		}
		if i == 0 || s.Epoch != commit.Stages[i-1].Epoch {
			epochs = append(epochs, nil)
		}
		epochs[len(epochs)-1] = append(epochs[len(epochs)-1], stage{s, metadata.Files})
		files, least = append(files, metadata.Files...), min(least, s.ID)
	}
	c.last = fmt.Sprintf("commit-%020d-%s", commit.Epoch, least)
	pending, err := c.survey(ctx, files)
	if err == nil {
		err = c.begin(ctx, files, pending)
	}
	for _, stages := range epochs {
		if err == nil {
			err = s3.Each(stages, func(s stage) error { return c.rollForward(ctx, s, pending) })
		}
	}
	return abi.Committed{}, err
}

// survey returns the names of the files whose uploads are still to be completed.
func (c *coordinator) survey(ctx context.Context, files []file) (map[string]bool, error) {
	var mu sync.Mutex
	pending := map[string]bool{}
	return pending, s3.Each(files, func(f file) error {
		there, err := c.Pending(ctx, c.object(f.Name), f.Upload)
		mu.Lock()
		defer mu.Unlock()
		pending[f.Name] = there
		return err
	})
}

// begin notes the intent, unless an earlier call has. It looks for that after the survey, so that another
// coordinator cannot complete an upload unnoticed in between.
func (c *coordinator) begin(ctx context.Context, files []file, pending map[string]bool) error {
	intent := c.note(c.timeline, c.last)
	if _, err := c.Size(ctx, intent); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, f := range files {
		if pending[f.Name] {
			continue
		}
		if there, err := c.published(ctx, f); err != nil {
			return err
		} else if !there {
			return fmt.Errorf("the upload of %s is gone, perhaps expired by the server; nothing was published", c.object(f.Name))
		}
	}
	return c.Put(ctx, intent, nil)
}

func (c *coordinator) rollForward(ctx context.Context, s stage, pending map[string]bool) error {
	gone := func(f file) error { return c.accountFor(ctx, s.ID, f) }
	for _, f := range s.files {
		if !pending[f.Name] {
			if err := gone(f); err != nil {
				return err
			}
		}
	}
	return c.publish(ctx, s.ID, s.files, func(f file) bool { return pending[f.Name] }, gone)
}

// accountFor makes sure that an upload of a commit under way is gone because it was completed. That is in
// doubt only if it is old enough to have expired, and its note is there, and its file is not.
func (c *coordinator) accountFor(ctx context.Context, stage string, f file) error {
	if rolling.Now().Sub(time.Unix(f.Begun, 0)) < safeAge {
		return nil
	}
	note := c.note(stage, f.Name)
	if _, err := c.Size(ctx, note); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if there, err := c.published(ctx, f); there || err != nil {
		return err
	}
	return fmt.Errorf("the upload of %s is gone: either the server has expired it and its rows are lost, or it was published and a reader "+
		"has taken the file; to go on without it, delete %s", c.object(f.Name), note)
}

// Settle removes the intents that have done their work. It spares those that a successor has noted since.
func (c *coordinator) Settle(ctx context.Context) error {
	intents, err := c.notes(ctx, c.timeline)
	if err != nil {
		return err
	}
	return c.removeNotes(ctx, c.timeline, slices.DeleteFunc(intents, func(intent string) bool { return c.last != "" && intent > c.last }))
}

func (c *coordinator) Abort(ctx context.Context, abort abi.Abort) error {
	err := s3.Each(abort.Stages, func(id string) error { return c.discard(ctx, id) })
	if err != nil || !abort.Timeline {
		return err
	}
	c.last = ""
	return c.Settle(ctx)
}
