package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

type coordinator struct{ target }

func published(epoch uint64, id string) string { return fmt.Sprintf("%020d-%s.json", epoch, id) }

// The flaws that keep a marker publish under a new name each time, as a target would that can only append.
func (c coordinator) Commit(_ context.Context, commit abi.Commit) (abi.Committed, error) {
	marker := fmt.Sprint(".marker-", c.Timeline, commit.Epoch)
	switch c.Properties["flaw"] {
	case "marker of no timeline":
		marker = fmt.Sprint(".marker-", commit.Epoch)
	case "marker of one commit":
		marker = ".marker-" + c.Timeline
	}
	marked := strings.HasPrefix(c.Properties["flaw"], "marker")
	if last, _ := os.ReadFile(c.path(marker)); string(last) == fmt.Sprint(commit.Epoch) {
		return abi.Committed{}, nil
	}
	mark := func() error { return c.put(marker, fmt.Append(nil, commit.Epoch)) }
	if c.has("marker before the rows") {
		if err := mark(); err != nil {
			return abi.Committed{}, err
		}
	}
	err := c.apply(commit, marked || c.has("repeats double"))
	if err == nil && marked {
		err = mark()
	}
	return abi.Committed{}, err
}

func (c coordinator) apply(commit abi.Commit, anew bool) error {
	if c.has("commits all that is staged") {
		entries, _ := os.ReadDir(c.path(""))
		for _, entry := range entries {
			if id := entry.Name()[1:]; len(id) == 32 {
				commit.Stages = append(commit.Stages, abi.Stage{ID: id})
			}
		}
	}
	for i, stage := range commit.Stages {
		name := published(stage.Epoch, stage.ID)
		switch {
		case anew:
			name = published(stage.Epoch, stage.ID+commit.Attempt)
		case c.has("stages out of order"):
			name = published(commit.Stages[len(commit.Stages)-1-i].Epoch, stage.ID)
		case c.has("upserts without a marker") && c.Type != abi.AppendOnly: // the last to arrive wins
			earlier, _ := filepath.Glob(c.path("[^.]*.json"))
			name = published(uint64(len(earlier)), stage.ID)
		}
		if !c.exists("."+stage.ID) && c.has("passes over a missing stage") {
			continue
		}
		text, err := os.ReadFile(c.path("." + stage.ID))
		if err == nil {
			err = c.publish(name, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t target) publish(name string, text []byte) error {
	if t.Properties["server"] == "" {
		return t.put(name, text)
	}
	err := t.send(name, text)
	switch {
	case err == nil || t.has("takes silence for success"):
		return nil
	case t.has("sends again blindly"):
		return t.send(strings.Replace(name, ".json", "-again.json", 1), text)
	case t.has("a broken connection is fatal"):
		return abi.Errorf(abi.Fatal, "%w", err)
	}
	return abi.Errorf(abi.OutcomeUnknown, "%w", err)
}

func (t target) send(name string, text []byte) error {
	conn, err := (&sdk.Dialer{}).DialContext(context.Background(), "tcp", t.Properties["server"])
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode([]string{t.path(name), string(text)}); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

func (c coordinator) Abort(_ context.Context, abort abi.Abort) error {
	for _, id := range abort.Stages {
		if err := os.Remove(c.path("." + id)); err != nil && (!os.IsNotExist(err) || c.has("aborts only once")) {
			return err
		}
	}
	return nil
}

func (coordinator) Close() error { return nil }
