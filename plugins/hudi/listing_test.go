package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/test/suite"
)

// slowListing stands for a folder, whose names are read first and then looked at one by one. A process that
// sleeps in between misses those that were removed meanwhile, and all that are new.
type slowListing struct {
	watched
	// left returns what remains of a listing of the ledger.
	left func([]store.Entry) []store.Entry
}

func (s slowListing) List(ctx context.Context, folder, prefix string) ([]store.Entry, error) {
	entries, err := s.Store.List(ctx, folder, prefix)
	if strings.HasSuffix(folder, "/ledger") {
		entries = s.left(entries)
	}
	return entries, err
}

// A writer sleeps just before one of its records while others commit, and again in the next listing of the ledger.
func TestASlowListingLosesNoRow(t *testing.T) {
	for name, c := range map[string]struct{ record, commits, seen int }{
		"rolled back, it sees no record": {2, 1, 0}, "it sees only its turn, under a number that was removed": {1, 12, 1},
	} {
		t.Run(name, func(t *testing.T) {
			l, pairs := inFolder(t), []string{"commit.takeover.timeout=100ms"}
			other := l.sink(abi.Local, "id int32", pairs...)
			var rows [][]any
			sleep := func(commits int) {
				for range commits {
					rows = append(rows, row(len(rows)+1))
					other.send(insert(len(rows)))
				}
			}
			slept, missed := false, false
			s := l.sinkOf(factory{around: func(s store.Store) store.Store {
				return slowListing{watched{s, func(location string) error {
					if !slept && strings.HasSuffix(location, fmt.Sprintf("/ledger/%020d", c.record)) {
						slept = true
						sleep(c.commits)
					}
					return nil
				}}, func(entries []store.Entry) []store.Entry {
					if !slept || missed {
						return entries
					}
					missed = true
					sleep(12)
					return entries[:c.seen]
				}}
			}}, abi.Local, other.Sink.Schema, pairs...)
			if _, err := s.tryStage(s.writer(), 1, insert(0)); err == nil {
				rows = append(rows, row(0))
			} else {
				suite.WantError(t, err, abi.OutcomeUnknown)
			}
			if s.want(rows...); !missed {
				t.Error("no listing was slow")
			}
		})
	}
}
