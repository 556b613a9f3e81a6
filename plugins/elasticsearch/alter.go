package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// changeFields passes over what is done already, since an alteration can come again.
const changeFields = `boolean changed = false;
for (name in params.drop) { if (ctx._source.containsKey(name)) { ctx._source.remove(name); changed = true; } }
for (name in params.add.keySet()) { if (!ctx._source.containsKey(name)) { ctx._source[name] = params.add[name]; changed = true; } }
if (!changed) { ctx.op = 'noop'; }`

// alter changes the stored documents. A new column without a default needs nothing: a missing field is NULL.
func (w *writer) alter(ctx context.Context, change *abi.Alteration) error {
	switch {
	case change.Truncate && w.config.KeepOtherFields:
		return abi.Errorf(abi.TargetMismatch, `cannot follow TRUNCATE with "keep_other_fields", since that would remove what others have written`)
	case change.Truncate:
		return w.byQuery(ctx, change, "_delete_by_query", map[string]any{"query": map[string]any{"match_all": struct{}{}}})
	case len(change.Drop)+len(change.Defaults) == 0:
		return nil
	}
	defaults, err := w.defaults(change)
	if err != nil {
		return err
	}
	params := map[string]any{"drop": append([]string{}, change.Drop...), "add": defaults}
	return w.byQuery(ctx, change, "_update_by_query", map[string]any{"script": map[string]any{"source": changeFields, "params": params}})
}

// defaults returns the values of the new columns that have one, spelled as in a document.
func (w *writer) defaults(change *abi.Alteration) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	if len(change.Defaults) == 0 {
		return values, nil
	}
	row, err := change.Default()
	if err != nil {
		return nil, err
	}
	options := w.documents.options
	options.Columns = nil
	encoder, err := encode.New(row.Batch.Schema(), options)
	if err == nil {
		err = json.Unmarshal(encoder.AppendRow(nil, row.Batch, row.Index), &values)
	}
	maps.DeleteFunc(values, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return values, err
}

// byQuery applies an endpoint to all of the sink's documents.
func (w *writer) byQuery(ctx context.Context, change *abi.Alteration, endpoint string, body any) error {
	target := w.config.Index + w.config.IndexPattern
	if target == "" {
		return abi.Errorf(abi.InvalidConfig, `cannot follow %s without the property "index_pattern", which says where the sink's documents are`, change)
	}
	// It takes as long as the index is large. The host's commit.timeout bounds it.
	w.client.http.Timeout = 0
	defer func() { w.client.http.Timeout = w.config.Timeout }()
	var reply struct {
		TimedOut *bool `json:"timed_out"`
		Failures []json.RawMessage
	}
	existing, err := w.client.refresh(ctx, []string{target})
	if err == nil && len(existing) == 0 {
		return nil
	} else if err == nil && !change.Truncate {
		var indices map[string]indexDescription
		if indices, err = w.client.describe(ctx, target); err == nil {
			err = checkWholeSource(indices)
		}
	}
	if err == nil {
		err = w.client.call(ctx, http.MethodPost, indexPath(target)+"/"+endpoint+"?"+everyIndex, body, &reply)
	}
	switch {
	case err != nil:
		return fmt.Errorf("following %s: %w", change, err)
	case reply.TimedOut == nil || *reply.TimedOut || len(reply.Failures) > 0:
		return abi.Errorf(abi.OutcomeUnknown, "following %s: it did not reach every document: %.500s", change, reply.Failures)
	}
	return nil
}
