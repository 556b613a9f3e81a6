package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// ReadRows prints the committed files in order, if they are spelled as the conformance kit reads rows.
func (connector) ReadRows(_ context.Context, sink *sdk.Sink, out io.Writer) error {
	if field := sink.Properties["op_field"]; sink.Properties["encode"] != "json" || field != "" && field != "op" {
		return abi.Errorf(abi.Unsupported, "only JSON with the default op_field can be read back")
	}
	var paths []string
	err := filepath.WalkDir(string(folderOf(sink)), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.ContainsAny(entry.Name()[:1], "._") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	for _, path := range paths {
		lines, err := os.ReadFile(path)
		if err == nil {
			_, err = out.Write(lines)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
