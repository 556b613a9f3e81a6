package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

type rest struct {
	*client
	name      Name
	warehouse string
	// root is the URL above "namespaces", once the server's configuration has been read.
	root, separator string
}

// NewREST returns the catalog of a table on a server. It makes no request.
func NewREST(server Server, name Name) (Catalog, error) {
	if len(name.Namespace) == 0 {
		return nil, abi.Errorf(abi.InvalidConfig, `a REST catalog needs the property "database.name"`)
	}
	c, err := newClient(server)
	if err != nil {
		return nil, err
	}
	return &rest{client: c, name: name, warehouse: server.Warehouse}, nil
}

func (r *rest) Announce(context.Context) error { return nil }

// escape suits servers that read a + in a path as a space, and those that do not.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (r *rest) configure(ctx context.Context) error {
	if r.root != "" {
		return nil
	}
	address := r.uri + "/v1/config"
	if r.warehouse != "" {
		address += "?warehouse=" + escape(r.warehouse)
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := r.get(ctx, address, &config); err != nil {
		return err
	}
	setting := func(name string) string { return cmp.Or(config.Overrides[name], config.Defaults[name]) }
	r.root, r.separator = strings.TrimRight(cmp.Or(config.Overrides["uri"], r.uri), "/")+"/v1", cmp.Or(setting("namespace-separator"), "%1F")
	if prefix := strings.Trim(setting("prefix"), "/"); prefix != "" {
		r.root += "/" + prefix // the server has escaped it
	}
	return nil
}

func (r *rest) get(ctx context.Context, address string, into any) error {
	text, err := r.call(ctx, http.MethodGet, address, nil)
	if err == nil && json.Unmarshal(text, into) != nil {
		return abi.Errorf(abi.TargetMismatch, "the answer of %s is not that of an Iceberg catalog", r.host)
	}
	return err
}

func (r *rest) tables() string {
	levels := make([]string, len(r.name.Namespace))
	for i, level := range r.name.Namespace {
		levels[i] = escape(level)
	}
	return r.root + "/namespaces/" + strings.Join(levels, r.separator) + "/tables"
}

func (r *rest) Load(ctx context.Context, history bool) (*table.Metadata, error) {
	if err := r.configure(ctx); err != nil {
		return nil, err
	}
	address := r.tables() + "/" + escape(r.name.Table)
	if !history {
		address += "?snapshots=refs"
	}
	text, err := r.call(ctx, http.MethodGet, address, nil)
	if statusOf(err) == http.StatusNotFound {
		return nil, ErrMissing
	} else if err != nil {
		return nil, err
	}
	return table.ParseMember(text, "metadata")
}

type object = map[string]any

func (r *rest) Create(ctx context.Context, definition *table.Definition) error {
	definition.Properties["format-version"] = "2"
	create := func() error {
		_, err := r.call(ctx, http.MethodPost, r.tables(), object{
			"name": r.name.Table, "schema": definition.Schema, "partition-spec": definition.Spec, "properties": definition.Properties,
		})
		return err
	}
	err := create()
	if statusOf(err) == http.StatusNotFound {
		for depth := range r.name.Namespace {
			_, err := r.call(ctx, http.MethodPost, r.root+"/namespaces", object{"namespace": r.name.Namespace[:depth+1], "properties": object{}})
			// We may be allowed to make a namespace in one that exists, and not to try making that one.
			if err != nil && statusOf(err) != http.StatusConflict && depth == len(r.name.Namespace)-1 {
				return err
			}
		}
		err = create()
	}
	if statusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

func (r *rest) Commit(ctx context.Context, base *table.Metadata, change *table.Change) error {
	_, err := r.call(ctx, http.MethodPost, r.tables()+"/"+escape(r.name.Table), object{
		"identifier": object{"namespace": r.name.Namespace, "name": r.name.Table}, "requirements": requirements(base, change), "updates": updates(base, change),
	})
	switch statusOf(err) {
	case http.StatusConflict, http.StatusNotFound:
		return errors.Join(ErrConflict, err)
	case http.StatusBadRequest:
		// No requirement covers a commit to another branch, which takes the sequence number that ours has.
		if now, loadErr := r.Load(ctx, false); loadErr == nil && now.LastSequence != base.LastSequence {
			return errors.Join(ErrConflict, err)
		}
	}
	return err
}

func requirements(base *table.Metadata, change *table.Change) []object {
	var head *int64
	if base.Current != nil {
		head = &base.Current.ID
	}
	all := []object{{"type": "assert-table-uuid", "uuid": base.UUID}, {"type": "assert-ref-snapshot-id", "ref": table.Main, "snapshot-id": head}}
	if change.Schema != nil || len(change.Snapshots) > 0 {
		all = append(all, object{"type": "assert-current-schema-id", "current-schema-id": base.Schema.ID})
	}
	if len(change.Snapshots) > 0 {
		all = append(all, object{"type": "assert-default-spec-id", "default-spec-id": base.Spec.ID})
	}
	if change.Schema != nil {
		all = append(all, object{"type": "assert-last-assigned-field-id", "last-assigned-field-id": base.LastColumnID})
	}
	return all
}

func updates(base *table.Metadata, change *table.Change) (all []object) {
	if s := change.Schema; s != nil {
		const lastAdded = -1
		all = append(all, object{"action": "add-schema", "schema": s, "last-column-id": max(base.LastColumnID, s.LastID())},
			object{"action": "set-current-schema", "schema-id": lastAdded})
	}
	if change.Spec != nil {
		all = append(all, object{"action": "add-spec", "spec": change.Spec})
	}
	for _, s := range change.Snapshots {
		all = append(all, object{"action": "add-snapshot", "snapshot": s})
	}
	// The branch moves once, so that the log has no state that a reader could never see.
	if n := len(change.Snapshots); n > 0 {
		ref := base.MainAt(change.Snapshots[n-1].ID)
		move := object{"action": "set-snapshot-ref", "ref-name": table.Main, "type": ref.Type, "snapshot-id": ref.Snapshot}
		for name, value := range map[string]*int64{"min-snapshots-to-keep": ref.MinSnapshots, "max-snapshot-age-ms": ref.MaxAge, "max-ref-age-ms": ref.MaxRefAge} {
			if value != nil {
				move[name] = value
			}
		}
		all = append(all, move)
	}
	// Older servers take one id at a time.
	for _, id := range change.Expire {
		all = append(all, object{"action": "remove-snapshots", "snapshot-ids": []int64{id}})
	}
	if len(change.Set) > 0 {
		all = append(all, object{"action": "set-properties", "updates": change.Set})
	}
	if len(change.Remove) > 0 {
		all = append(all, object{"action": "remove-properties", "removals": change.Remove})
	}
	return all
}
