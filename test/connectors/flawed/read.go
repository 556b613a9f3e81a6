package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

type row = map[string]json.RawMessage

// ReadRows prints the log, in which a field that is absent has kept its value. Two flaws apply it instead, as a
// target with keys would.
func (connector) ReadRows(_ context.Context, sink *sdk.Sink, out io.Writer) error {
	t := target{sink}
	if t.has("cannot be read") {
		return abi.Errorf(abi.Unsupported, "not this one")
	}
	names, _ := filepath.Glob(t.path("[^.]*.json"))
	var all []byte
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if all = append(all, text...); string(text) == truncation {
			all = nil
		}
	}
	if t.Type == abi.AppendOnly {
		_, err := out.Write(all)
		return err
	}
	applies, latest, printer := t.has("joins keys") || t.has("applies stage by stage"), map[string]row{}, json.NewEncoder(out)
	for line := range bytes.Lines(all) {
		var change row
		if err := json.Unmarshal(line, &change); err != nil {
			return err
		}
		key, whole := t.keyOf(change), row{}
		maps.Copy(whole, latest[key])
		maps.Copy(whole, change)
		if latest[key] = whole; !applies {
			_ = printer.Encode(whole)
		} else if delete(whole, "op"); bytes.Contains(change["op"], []byte("Delete")) {
			delete(latest, key)
		}
	}
	for _, whole := range latest {
		if applies {
			_ = printer.Encode(whole)
		}
	}
	return nil
}

func (t target) keyOf(change row) (key string) {
	for _, i := range t.Schema.Key {
		part := string(change[t.Schema.Columns[i].Name])
		if t.has("joins keys") {
			part = strings.Trim(part, `"`)
		}
		key += part + "_"
	}
	return key
}
