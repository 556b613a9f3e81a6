package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// tableMark stands for each check's own name in the value of a property.
const tableMark = "{table}"

// commandTime is how long one of the author's commands may take.
const commandTime = 5 * time.Minute

// Commands is the Target that an author describes with flags.
type Commands struct {
	Manifest *abi.Manifest
	Set      map[string]string
	// Prepare and Read are for `sh -c`, or empty.
	Prepare, Read string
	// Scratch is a granted folder, for the folders that the connector requires and Set lacks.
	Scratch string
}

// Create names the place after the sink: where Set has the mark, or else below each folder.
func (c Commands) Create(sink abi.Sink, _ bool) (Place, error) {
	place := Place{Properties: map[string]string{}}
	marked := slices.ContainsFunc(slices.Collect(maps.Values(c.Set)), func(value string) bool { return strings.Contains(value, tableMark) })
	given := map[string]bool{}
	for name, value := range c.Set {
		p, _ := manifest.Find(c.Manifest.Properties, name)
		if !marked && isFolder(p) && value != "" {
			value = strings.TrimSuffix(value, "/") + "/" + tableMark
		}
		place.Properties[name], given[p.Name] = value, true
	}
	for _, p := range c.Manifest.Properties {
		if p.Required && !given[p.Name] && (p.Type == abi.FolderProperty || p.Type == abi.LocationProperty) {
			place.Properties[p.Name] = filepath.Join(c.Scratch, p.Name, tableMark)
		} else if p.Required && !given[p.Name] {
			return place, fmt.Errorf("the connector requires the property %q; give it with --set %[1]s=VALUE", p.Name)
		}
	}
	place.Shared = c.Prepare == ""
	for name, value := range place.Properties {
		place.Shared = place.Shared && !strings.Contains(value, tableMark)
		place.Properties[name] = strings.ReplaceAll(value, tableMark, sink.Name)
	}
	if c.Prepare != "" {
		place.Prepare = func(ctx context.Context, sink abi.Sink) error {
			return run(ctx, "--prepare", c.Prepare, sink, io.Discard)
		}
	}
	if c.Read != "" {
		place.Rows = c.rows
	}
	return place, nil
}

func isFolder(p abi.Property) bool {
	return p.Type == abi.FolderProperty || p.Type == abi.LocationProperty || p.Type == abi.PrefixProperty
}

func (c Commands) rows(ctx context.Context, sink abi.Sink) ([]Row, error) {
	var printed capped
	if err := run(ctx, "--read", c.Read, sink, &printed); err != nil && !printed.over {
		return nil, err
	}
	return printed.rows()
}

// run gives the command the sink as data, so that nothing of it is ever shell syntax.
func run(ctx context.Context, flag, command string, sink abi.Sink, out io.Writer) error {
	input, err := json.Marshal(sink)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commandTime, fmt.Errorf("it did not end within %s", commandTime))
	defer cancel()
	var said capped
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Env = append(cmd.Environ(), "SINKHOST_TABLE="+sink.Name)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(append(input, '\n')), out, &said, time.Second
	if err = cmd.Run(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("the command of %s: %w: %s", flag, err, bytes.TrimSpace(said.text[max(0, len(said.text)-1000):]))
}
