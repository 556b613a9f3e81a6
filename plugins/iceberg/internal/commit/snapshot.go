package commit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/partition"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/stage"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// epoch is the stages that make one snapshot.
type epoch struct {
	number   uint64
	stages   []*stage.Staged
	snapshot int64
	// manifests has those of its own files, which later attempts use again.
	manifests map[shelfKey]manifest.Listed
}

// shelf is the files that go into one manifest.
type shelf struct {
	spec    int
	content manifest.Content
}

// shelfKey tells a shelf from one that an earlier attempt filled otherwise.
type shelfKey struct {
	shelf
	form  *manifest.Form
	files int
}

// byEpoch takes stages in the order of their epochs, and leaves out the empty ones.
func byEpoch(stages []*stage.Staged) (epochs []*epoch) {
	for _, s := range stages {
		if s.Empty() {
			continue
		} else if len(epochs) == 0 || epochs[len(epochs)-1].number != s.Epoch {
			var id [8]byte
			_, _ = rand.Read(id[:]) // it cannot fail
			epochs = append(epochs, &epoch{number: s.Epoch, snapshot: int64(binary.LittleEndian.Uint64(id[:])>>1) | 1, manifests: map[shelfKey]manifest.Listed{}})
		}
		last := epochs[len(epochs)-1]
		last.stages = append(last.stages, s)
	}
	return epochs
}

// attempt is a publication's snapshots on one state of the table.
type attempt struct {
	*publication
	base *table.Metadata
	// head and sequence are those of base.
	head, sequence int64
	// written has the files that no other attempt uses, and added the epochs' manifests that this one does.
	written, added []string
	keysLeftOut    bool
}

// build returns the snapshots, or else a spec that the table must get first.
func (a *attempt) build(ctx context.Context) (*table.Change, error) {
	parent, change := a.base.Current, &table.Change{}
	manifests, err := a.manifestsOf(ctx, parent)
	if err != nil {
		return nil, err
	}
	now := a.base.After(time.Now().UnixMilli())
	for i, e := range a.epochs {
		// A manifest without live files only tells what its own snapshot removed.
		manifests = slices.DeleteFunc(slices.Clone(manifests), func(l manifest.Listed) bool { return l.Live() == 0 })
		shelves, ok := a.sort(e, manifests)
		if !ok {
			return &table.Change{Spec: &table.Spec{ID: a.base.NextSpecID(), Fields: []table.SpecField{}}}, nil
		}
		s := &table.Snapshot{ID: e.snapshot, Sequence: a.base.LastSequence + int64(i) + 1, Timestamp: now + int64(i), SchemaID: a.base.Schema.ID,
			ManifestList: fmt.Sprintf("%s/snap-%d-%s.avro", a.base.MetadataFolder(), e.snapshot, table.NewUUID()), Summary: a.summary(e, parent, shelves)}
		if parent != nil {
			s.Parent = &parent.ID
		}
		if manifests, err = a.writeManifests(ctx, e, s, shelves, manifests); err != nil {
			return nil, err
		}
		change.Snapshots, parent = append(change.Snapshots, *s), s
	}
	a.list, a.listPath = manifests, parent.ManifestList
	return change, nil
}

// sort puts an epoch's files on shelves. It fails if that takes a spec without fields, and the table has none.
func (a *attempt) sort(e *epoch, earlier []manifest.Listed) (map[shelf][]manifest.File, bool) {
	specs := map[int]bool{}
	for _, l := range earlier {
		if l.Content == manifest.Data {
			specs[l.Spec] = true
		}
	}
	// The first rows of a table need no equality deletes, and without them more programs can read it.
	leaveOut := len(specs) == 0 && e == a.epochs[0] && slices.ContainsFunc(e.stages, (*stage.Staged).HasRows)
	shelves := map[shelf][]manifest.File{}
	for _, s := range e.stages {
		// Equality deletes reach only their own partition of their own spec, unless that has no fields. A compaction
		// that is under way will have put earlier rows into the default one.
		reach := s.KeysPartitioned && s.Spec == a.base.Spec.ID && (len(specs) == 0 || len(specs) == 1 && specs[s.Spec])
		for _, f := range s.Files {
			at := shelf{s.Spec, min(f.Content, manifest.PositionDeletes)}
			if f.Content == manifest.EqualityDeletes && leaveOut {
				a.keysLeftOut = true
				continue
			} else if f.Content == manifest.EqualityDeletes && !reach {
				everywhere, ok := a.base.Unpartitioned()
				if !ok {
					return nil, false
				}
				at.spec, f.Partition = everywhere.ID, nil
			}
			shelves[at] = append(shelves[at], f)
		}
	}
	return shelves, true
}

// writeManifests writes all that the snapshot needs, and returns its list.
func (a *attempt) writeManifests(ctx context.Context, e *epoch, s *table.Snapshot, shelves map[shelf][]manifest.File, earlier []manifest.Listed) (list []manifest.Listed, err error) {
	for _, at := range slices.SortedFunc(maps.Keys(shelves), func(x, y shelf) int { return cmp.Or(int(x.content-y.content), x.spec-y.spec) }) {
		form, err := a.form(a.base, at.spec)
		if err != nil {
			return nil, err
		}
		key := shelfKey{at, form, len(shelves[at])}
		l, ok := e.manifests[key]
		if !ok {
			var file []byte
			if l, file, err = form.Add(a.base.MetadataFolder(), s.ID, shelves[at]); err == nil {
				err = a.Files.Put(ctx, l.Path, file)
			}
			if err != nil {
				return nil, err
			}
			e.manifests[key] = l
		}
		l.Sequence, l.MinSequence = s.Sequence, s.Sequence
		list, a.added = append(list, l), append(a.added, l.Path)
		if earlier, err = a.merge(ctx, s, form, at.content, earlier); err != nil {
			return nil, err
		}
	}
	list = append(list, earlier...)
	file, err := manifest.WriteList(s, list)
	if err != nil {
		return nil, err
	}
	return list, a.put(ctx, s.ManifestList, file)
}

func (a *attempt) put(ctx context.Context, path string, file []byte) error {
	a.written = append(a.written, path)
	return a.Files.Put(ctx, path, file)
}

// merge makes at most one merge, which keeps up: a snapshot adds one manifest of a form and content, and a merge removes seven.
func (a *attempt) merge(ctx context.Context, s *table.Snapshot, form *manifest.Form, content manifest.Content, manifests []manifest.Listed) ([]manifest.Listed, error) {
	due := form.Due(manifests, content)
	if due == nil || !a.base.Flag("commit.manifest-merge.enabled", true) {
		return manifests, nil
	}
	var parts, rest []manifest.Listed
	for i, l := range manifests {
		if slices.Contains(due, i) {
			parts = append(parts, l)
		} else {
			rest = append(rest, l)
		}
	}
	merged, file, err := form.Merge(a.base.MetadataFolder(), s.ID, s.Sequence, parts, func(path string) ([]byte, error) { return a.read(ctx, path) })
	if err != nil {
		return nil, err
	}
	return slices.Insert(rest, due[0], merged), a.put(ctx, merged.Path, file)
}

type formKey struct{ schema, spec int }

func (t *Table) form(base *table.Metadata, specID int) (*manifest.Form, error) {
	key := formKey{base.Schema.ID, specID}
	if form := t.forms[key]; form != nil {
		return form, nil
	}
	spec, ok := base.SpecByID(specID)
	if !ok {
		return nil, abi.Errorf(abi.TargetMismatch, "the partition spec %d, which rows were written for, has been removed from the table %q", specID, t.Name)
	}
	types, err := partition.Types(spec, base.Schema.Paths())
	if err != nil {
		return nil, err
	}
	form, err := manifest.NewForm(&base.Schema, spec, types)
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the partition spec %d does not suit a manifest: %w", specID, err)
	} else if t.forms == nil {
		t.forms = map[formKey]*manifest.Form{}
	}
	t.forms[key] = form
	return form, nil
}
