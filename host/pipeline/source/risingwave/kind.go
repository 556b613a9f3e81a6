// Package risingwave is the source that follows a table or a materialized view of RisingWave through a
// subscription cursor.
//
// The server keeps no position. Ours is the timestamp from which a new cursor would go on, and moves
// only past epochs that are whole.
package risingwave

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

// Kind is the source "risingwave".
var Kind = source.Kind{
	Name: "risingwave", Place: slices.Concat(pgconnect.Place, []string{"table.name"}), Format: 1,
	Open: open, Offsets: offsets, Release: release,
	Properties: append(pgconnect.Properties("4566"),
		abi.Property{Name: "table.name", Aliases: []string{"table"}, Required: true, Description: "The table or materialized view, as written, without quotes or schema."},
		abi.Property{Name: "subscription.name", Description: "A subscription to it, in the same schema, which is created if it is missing. If not given, one of the pipeline's own, which is dropped with the pipeline."},
		abi.Property{Name: "retention", Type: abi.DurationProperty, Default: "24h", Min: new(int64(1000)), Description: "How long a subscription that is created keeps changes, and so how long the pipeline may be stopped."},
	),
}

const (
	// partition is the only one, and the name of its position.
	partition = "cursor"
	offsetKey = "rw_timestamp"
	startOver = "start over with `sinkhost run --reset` or `sinkhost pipeline reset NAME`"
	// goOn is the remedy for changes that the server no longer has.
	goOn = "Empty the target and " + startOver + ", or go on without those changes by reset-offsets with " + offsetKey + "=now or a time in Unix milliseconds"
)

// position is absent, or has no Since, until the snapshot is whole.
type position struct {
	// Since is in Unix milliseconds. Every change before it is behind, and no other.
	Since int64 `json:"since,omitempty"`
	// Subscription is the id of the one that has kept the changes from then on, or 0 for any.
	Subscription int64 `json:"subscription,omitempty"`
	// Schema is that of the rows so far.
	Schema *batch.Schema `json:"schema,omitempty"`
}

func positionIn(stored source.Positions) (p position, err error) {
	if text := stored[partition]; text != "" {
		if err := json.Unmarshal([]byte(text), &p); err != nil {
			return p, abi.Errorf(abi.Fatal, "the stored position is damaged: %w; %s", err, startOver)
		}
	}
	return p, nil
}

func (p position) encode() source.Positions {
	text, _ := json.Marshal(p)
	return source.Positions{partition: string(text)}
}

var unusual = regexp.MustCompile(`[^a-z0-9]+`)

// ownSubscription has the pipeline's id in it, since pipelines of several hosts may share a name.
func ownSubscription(env *source.Env) string {
	name := unusual.ReplaceAllString(strings.ToLower(env.Pipeline), "_")
	return "sinkhost_" + name[:min(len(name), 40)] + "_" + env.ID[:12]
}

func offsets(ctx context.Context, env *source.Env, stored source.Positions, given map[string]string) (source.Positions, error) {
	value, ok := given[offsetKey]
	if !ok || len(given) > 1 {
		return nil, abi.Errorf(abi.InvalidConfig, "the only offset of a risingwave source is %s", offsetKey)
	}
	at, err := positionIn(stored)
	if err != nil {
		return nil, err
	}
	if at.Since, err = strconv.ParseInt(value, 10, 64); err != nil {
		when, _ := time.Parse(time.RFC3339, value)
		at.Since = when.UnixMilli()
	}
	if value != "now" && at.Since < epochZero {
		return nil, abi.Errorf(abi.InvalidConfig, "offset %s: %.40q is not now, a time in Unix milliseconds, or one such as 2026-01-31T12:00:00Z", offsetKey, value)
	}
	s, err := connect(ctx, env)
	if err != nil {
		return nil, err
	}
	defer s.close()
	table, err := s.findTable(ctx)
	if err == nil {
		at.Subscription, err = s.subscribe(ctx, 0)
	}
	if err == nil && value == "now" {
		at.Since, err = s.now(ctx, table.id)
	} else if err == nil {
		err = s.declare(ctx, at.Since) // which refuses what lies outside the retention
	}
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "offset %s: %w", offsetKey, err)
	}
	return at.encode(), nil
}

func release(ctx context.Context, env *source.Env, _ source.Positions) error {
	if name := env.Properties["subscription.name"]; name != "" && name != ownSubscription(env) {
		return nil
	}
	s, err := connect(ctx, env)
	if err != nil {
		return err
	}
	defer s.close()
	_, err = s.query(ctx, "dropping the subscription", "DROP SUBSCRIPTION IF EXISTS "+pgconnect.Quote(s.schema, s.subscription))
	return err
}
