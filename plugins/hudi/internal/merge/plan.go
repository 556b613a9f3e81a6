// Package merge turns the stages of one epoch into the base files of one instant.
package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/ledger"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/stage"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

// Options are the same for each of a sink's epochs.
type Options struct {
	Compression string
	// MaxFileSize is how much of a keyless table's staged files goes into one file group.
	MaxFileSize int64
	// Memory is about the most that the keys being compared may take.
	Memory int64
}

// job is one try at an instant.
type job struct {
	Options
	view   *table.View
	at     string
	schema *schema.Schema
	units  []*unit
	// alteration is the epoch's, if it has one. It has then no other stage.
	alteration *stage.Stage

	pulse func() error
	// numbered counts the files so far, for the sequence numbers of their rows.
	numbered int
	// sampled is set once another program's file has been found to agree with our keys.
	sampled bool
}

// unit is file groups that are written together, and the changes that may go to them.
type unit struct {
	bucket int
	groups []*group
	inputs []*input
}

type group struct {
	table.Group
	// dropped has the rows of the base file that go, of which replaced have a successor in this group.
	dropped  bitmap
	replaced int64
}

// input is a staged file.
type input struct {
	stage.File
	location string
	// writer is the position of its stage within the epoch.
	writer int
	// chosen has the rows that go into the table, if that has a key.
	chosen bitmap
}

// Prepare works out which file groups the stages may change. Extra goes into the commit's metadata.
func Prepare(ctx context.Context, view *table.View, at string, stages []*stage.Stage, options Options, extra map[string]string) (ledger.Work, error) {
	j := &job{Options: options, view: view, at: at, schema: view.Schema}
	inputs, err := j.gather(stages)
	if err != nil {
		return ledger.Work{}, err
	}
	operation := "UPSERT"
	switch {
	case j.alteration != nil:
		err = j.planAlteration(ctx)
	case len(view.Layout.Key) == 0:
		operation = "INSERT"
		j.planAppend(inputs)
	default:
		err = j.planUpsert(ctx, inputs)
	}
	if err != nil {
		return ledger.Work{}, err
	}
	plan := table.NewCommit(operation, j.schema.String(), extra)
	for _, u := range j.units {
		for _, g := range u.groups {
			if err := view.CheckFree(g.Group); err != nil {
				return ledger.Work{}, err
			}
			plan.Add(g.Next(at))
		}
	}
	return ledger.Work{Plan: plan, Write: func(ctx context.Context, pulse func() error) (*table.Commit, error) {
		j.pulse = pulse
		commit := table.NewCommit(operation, j.schema.String(), extra)
		return commit, j.write(ctx, commit)
	}}, nil
}

func (j *job) gather(stages []*stage.Stage) (inputs []*input, err error) {
	for writer, s := range stages {
		if s.Layout != j.view.Layout.String() {
			return nil, abi.Errorf(abi.TargetMismatch, "stage %s is for a table with %s, and this one has %s", s.ID, s.Layout, j.view.Layout)
		}
		staged, err := schema.Parse(s.Schema)
		if err == nil {
			j.schema, err = j.schema.Union(staged)
		}
		if err != nil {
			return nil, fmt.Errorf("stage %s: %w", s.ID, err)
		}
		if s.Alters {
			if j.alteration = s; len(stages) > 1 {
				return nil, fmt.Errorf("the alteration in stage %s does not have its epoch to itself", s.ID)
			}
		}
		for n, file := range s.Files {
			inputs = append(inputs, &input{File: file, location: s.Location(j.view.Table, n), writer: writer})
		}
	}
	return inputs, nil
}

// planAppend packs each partition's files into new groups, and lists nothing.
func (j *job) planAppend(inputs []*input) {
	slices.SortStableFunc(inputs, func(a, b *input) int { return cmp.Compare(a.Partition, b.Partition) })
	var u *unit
	var size int64
	for _, in := range inputs {
		if u == nil || u.groups[0].Partition != in.Partition || size+in.Size > j.MaxFileSize {
			u, size = &unit{groups: []*group{{Group: table.NewGroup(in.Partition, in.location[len(j.view.Path):])}}}, 0
			j.units = append(j.units, u)
		}
		u.inputs, size = append(u.inputs, in), size+in.Size
	}
}

// planUpsert makes a unit of each file group that has changes. Where keys roam, a unit is one bucket of all
// partitions, since a key has the same bucket wherever it is.
func (j *job) planUpsert(ctx context.Context, inputs []*input) error {
	roams := j.view.Layout.Roams()
	stored, err := j.storedGroups(ctx, inputs)
	if err != nil {
		return err
	}
	units, planned := map[stage.Place]*unit{}, map[stage.Place]bool{}
	for _, in := range inputs {
		place := stage.Place{Partition: in.Partition, Bucket: in.Bucket}
		scope := place
		if roams {
			scope.Partition = ""
		}
		u := units[scope]
		if u == nil {
			u = &unit{bucket: in.Bucket}
			units[scope], j.units = u, append(j.units, u)
			partitions := []string{in.Partition}
			if roams {
				partitions = slices.Sorted(maps.Keys(stored))
			}
			for _, partition := range partitions {
				if g, ok := stored[partition][in.Bucket]; ok {
					u.groups, planned[stage.Place{Partition: partition, Bucket: in.Bucket}] = append(u.groups, &group{Group: g}), true
				}
			}
		}
		if u.inputs = append(u.inputs, in); !in.Deletes && !planned[place] {
			u.groups, planned[place] = append(u.groups, &group{Group: j.view.NewBucket(in.Partition, in.Bucket)}), true
		}
	}
	return nil
}

// storedGroups returns, by partition and bucket, the groups that can hold the inputs' keys.
func (j *job) storedGroups(ctx context.Context, inputs []*input) (stored map[string]map[int]table.Group, err error) {
	var partitions []*table.Partition
	stored = map[string]map[int]table.Group{}
	if j.view.Layout.Roams() {
		if partitions, err = j.view.Partitions(ctx); err != nil {
			return nil, err
		}
		inputs = nil
	}
	for _, in := range inputs {
		if _, listed := stored[in.Partition]; !listed {
			if err := j.checkSpelling(ctx, in.Partition); err != nil {
				return nil, err
			}
			p, err := j.view.Partition(ctx, in.Partition)
			if err != nil {
				return nil, err
			}
			partitions, stored[in.Partition] = append(partitions, p), nil
		}
	}
	for _, p := range partitions {
		if stored[p.Path], err = p.Buckets(); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// checkSpelling fails if Hudi has put the partition's rows into another folder, where our changes would miss them.
func (j *job) checkSpelling(ctx context.Context, partition string) error {
	theirs := j.view.Layout.Unhidden(partition)
	if theirs == partition || !fs.ValidPath(theirs) {
		return nil
	}
	p, err := j.view.Partition(ctx, theirs)
	if errors.Is(err, syscall.ENOTDIR) { // a file has that name
		return nil
	} else if err == nil && len(p.Groups) > 0 {
		return j.view.Mismatch("has the partition %q, which some readers pass over, and whose keys would be doubled in %q", theirs, partition)
	}
	return err
}

// planAlteration takes every group, unless the new columns are NULL or are there already.
func (j *job) planAlteration(ctx context.Context) error {
	if !j.alteration.Truncate && (len(j.alteration.Files) == 0 || len(j.schema.Fields) == len(j.view.Schema.Fields)) {
		return nil
	}
	partitions, err := j.view.Partitions(ctx)
	for _, p := range partitions {
		for _, g := range p.Groups {
			j.units = append(j.units, &unit{groups: []*group{{Group: g}}})
		}
	}
	return err
}
