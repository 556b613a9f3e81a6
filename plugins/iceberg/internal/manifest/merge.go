package manifest

import (
	"cmp"
	"fmt"
	"math"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// Manifests are merged as digits carry: fanIn of one tier make one of the next. So a file's entry is copied
// at most once for each tier, and no merge grows with the table.
const (
	fanIn = 8
	tiers = 3
	// largest keeps the manifests of very wide tables, whose entries are long, out of merges.
	largest = 1 << 20
)

// Due returns the positions of manifests that should become one, or nil. It leaves other writers' alone.
func (f *Form) Due(manifests []Listed, content Content) []int {
	var tier [tiers][]int
	for i := range manifests {
		l := &manifests[i]
		if l.Content != content || l.Length > largest || !f.wrote(l) {
			continue
		}
		t := 0
		for n := l.Live(); n >= fanIn; n /= fanIn {
			t++
		}
		if t < tiers {
			tier[t] = append(tier[t], i)
		}
	}
	for t, members := range tier {
		if len(members) >= fanIn && t == tiers-1 {
			return members[:fanIn]
		} else if len(members) >= fanIn {
			return members[:min(len(members), fanIn*fanIn)] // more gather while merging is turned off
		}
	}
	return nil
}

// Merge returns one manifest, of the given snapshot, with the entries of several that the form wrote. Each
// file keeps its snapshot and its sequence numbers, which decide what deletes apply to it.
func (f *Form) Merge(folder string, s int64, sequence int64, parts []Listed, read func(path string) ([]byte, error)) (Listed, []byte, error) {
	l := f.start(folder, parts[0].Content, s)
	l.Sequence, l.MinSequence = sequence, math.MaxInt64
	written, err := f.finish(&l, func(w *ocf.Writer) error {
		for _, part := range parts {
			file, err := read(part.Path)
			if err != nil {
				return err
			} else if err := f.copyEntries(w, &part, file); err != nil {
				return fmt.Errorf("the manifest %s is damaged: %w", part.Path, err)
			}
			l.MinSequence = min(l.MinSequence, part.MinSequence)
			l.ExistingFiles, l.ExistingRows = l.ExistingFiles+part.Live(), l.ExistingRows+part.AddedRows+part.ExistingRows
			if f.unordered {
				continue
			}
			for i, from := range *part.Partitions {
				to := &(*l.Partitions)[i]
				to.Null, to.NaN = to.Null || from.Null, new(*to.NaN || from.NaN == nil || *from.NaN)
				to.include(f.types[i], from.Lower)
				to.include(f.types[i], from.Upper)
			}
		}
		return nil
	})
	return l, written, err
}

// copyEntries gives each entry a new head, and copies the bytes that describe its file.
func (f *Form) copyEntries(w *ocf.Writer, part *Listed, file []byte) error {
	encoded, count, err := records(file, f.text)
	if err != nil {
		return err
	} else if count != part.Live() {
		return fmt.Errorf("it has %d entries, and its list counts %d", count, part.Live())
	}
	var entry []byte
	for range count {
		var h head
		described, err := headSchema().Decode(encoded, &h)
		if err != nil {
			return err
		} else if h.Status != added && h.Status != existing {
			return fmt.Errorf("an entry has the status %d", h.Status)
		}
		if encoded, err = f.file.Decode(described, &struct{}{}, avro.SkipUnknown()); err != nil {
			return err
		}
		h = head{existing, cmp.Or(h.Snapshot, &part.Snapshot), cmp.Or(h.Sequence, &part.Sequence), cmp.Or(h.FileSequence, &part.Sequence)}
		if entry, err = headSchema().AppendEncode(entry[:0], &h); err != nil {
			return err
		}
		entry = append(entry, described[:len(described)-len(encoded)]...)
		if _, err := w.Write(entry); err != nil {
			return err
		}
	}
	return nil
}
