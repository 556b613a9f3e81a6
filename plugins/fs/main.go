// The fs connector writes JSON lines, CSV or Parquet files into a folder. Files are written and synced
// under hidden names, and published by renaming them.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

func folderOf(sink *sdk.Sink) folder { return folder(sink.Properties["fs.path"]) }

type connector struct{}

func (connector) Validate(_ context.Context, sink *sdk.Sink) error {
	if _, err := rolling.Configure(sink); err != nil {
		return err
	}
	if info, err := os.Stat(string(folderOf(sink))); err == nil && !info.IsDir() {
		return abi.Errorf(abi.TargetMismatch, "%s is not a folder", folderOf(sink))
	}
	return nil
}

func (connector) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	config, err := rolling.Configure(sink)
	if err != nil {
		return nil, err
	}
	w := &writer{folder: folderOf(sink)}
	if err := disk.MakeFolder(string(w.folder)); err != nil {
		return nil, disk.Classify(fmt.Errorf("creating the folder: %w", err))
	}
	if w.Roller, err = config.NewRoller(w); err != nil {
		return nil, err
	}
	return w, nil
}

func (connector) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	if _, err := rolling.Configure(sink); err != nil {
		return nil, err
	}
	return &coordinator{folder: folderOf(sink), timeline: sink.Timeline, generation: sink.Generation}, nil
}
