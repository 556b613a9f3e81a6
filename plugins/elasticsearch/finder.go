package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	idsPerSearch = 2000
	// mostHits is the server's default for index.max_result_window.
	mostHits = 10000
	// longestPath leaves room in the 4 KiB that the server allows a request's first line.
	longestPath = 3000
	// everyIndex has a pattern match hidden indices, and fail on closed ones, which it would pass over.
	everyIndex = "expand_wildcards=all"
)

// finder searches for the stored documents of a batch's ids. An upsert stream does not say where the
// row that it replaces was, so a row with a new index or routing would otherwise be stored twice.
type finder struct {
	client *client
	layout *layout
	config *config
	names  *names
	// primaries asks for primary shards. The replicas of OpenSearch can lag behind a refresh.
	primaries bool
	// known has the indices that rows have named, which stand in for a missing index_pattern.
	known map[string]bool
}

func (f *finder) remembers() bool { return f.layout.indexMoves && f.config.IndexPattern == "" }

// findsWithout reports whether a delete can do without a column's value.
func (f *finder) findsWithout(column int) bool {
	if column == f.layout.index && (!f.layout.indexMoves || f.remembers()) {
		return false
	}
	return column == f.layout.index || f.layout.routingMoves
}

// find notes in the plan where the documents are.
func (f *finder) find(ctx context.Context, changes []change, p *plan) error {
	if !f.remembers() {
		clear(f.known)
	}
	var ids []string
	named := map[string]string{} // the index that each id's rows name
	for _, c := range changes {
		if c.id == "" {
			continue
		}
		if _, seen := named[c.id]; !seen {
			ids = append(ids, c.id)
		}
		named[c.id], f.known[c.index] = c.index, true
	}
	indices := slices.Sorted(maps.Keys(f.known))
	if f.layout.indexMoves && !f.remembers() {
		indices = []string{f.config.IndexPattern}
	}
	for len(indices) > 0 && len(ids) > 0 {
		n := 1
		for n < len(indices) && len(indexPath(indices[:n+1]...)) < longestPath {
			n++
		}
		hits, err := f.search(ctx, slices.Clone(indices[:n]), ids)
		if err != nil {
			return fmt.Errorf("searching for documents that have moved: %w", err)
		}
		for _, hit := range hits {
			if !f.layout.indexMoves || f.names.concrete[named[hit.ID]] == hit.Index {
				hit.Index = named[hit.ID] // which may be an alias of it
			}
			p.history(hit.ID).note(place{hit.Index, hit.Routing})
		}
		indices = indices[n:]
	}
	return nil
}

type hit struct {
	Index   string `json:"_index"`
	ID      string `json:"_id"`
	Routing string `json:"_routing"`
}

func (f *finder) search(ctx context.Context, indices, ids []string) (hits []hit, err error) {
	if indices, err = f.client.refresh(ctx, indices); err != nil || len(indices) == 0 {
		return nil, err
	}
	path := indexPath(indices...) + "/_search?" + everyIndex +
		"&allow_partial_search_results=false&filter_path=error,timed_out,_shards.failed,hits.hits._index,hits.hits._id,hits.hits._routing"
	if f.primaries {
		path += "&preference=_primary"
	}
	for some := range slices.Chunk(ids, idsPerSearch) {
		var reply struct {
			TimedOut *bool                `json:"timed_out"`
			Shards   struct{ Failed int } `json:"_shards"`
			Hits     struct{ Hits []hit }
		}
		query := map[string]any{"size": mostHits, "_source": false, "query": map[string]any{"ids": map[string]any{"values": some}}}
		switch err := f.client.call(ctx, http.MethodPost, path, query, &reply); {
		case err != nil:
			return nil, err
		case reply.TimedOut == nil || *reply.TimedOut || reply.Shards.Failed > 0:
			return nil, abi.Errorf(abi.Retryable, "the search did not reach every shard")
		case len(reply.Hits.Hits) == mostHits:
			return nil, abi.Errorf(abi.TargetMismatch, "%d ids have %d documents or more, so the indices do not belong to this sink alone", len(some), mostHits)
		}
		hits = append(hits, reply.Hits.Hits...)
	}
	return hits, nil
}

// refresh lets searches see every write so far, and returns those of the indices that exist. Having the
// server pass over missing ones would also hide those that the user may not read.
func (c *client) refresh(ctx context.Context, indices []string) ([]string, error) {
	for len(indices) > 0 {
		var reply struct {
			Shards *struct{ Failed int } `json:"_shards"`
		}
		err := c.call(ctx, http.MethodPost, indexPath(indices...)+"/_refresh?"+everyIndex, nil, &reply)
		switch r := refusalIn(err); {
		case r.missingIndex() && slices.Contains(indices, r.Index):
			indices = slices.DeleteFunc(indices, func(name string) bool { return name == r.Index })
		case err == nil && (reply.Shards == nil || reply.Shards.Failed > 0):
			return nil, abi.Errorf(abi.Retryable, "the refresh did not reach every shard")
		default:
			return indices, err
		}
	}
	return nil, nil
}
