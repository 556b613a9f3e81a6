package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/layout"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/listing"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
)

// inferredName is the one position that is no file's. It says that the target was made from inferred
// columns, so that its types are no word of the user's on what a value means.
const inferredName = "inferred"

// position is how far one file has been read. It keeps the name under which it was first stored, so
// that a rename is a change of one position, and another file can take the old path in any order.
type position struct {
	Path string `json:"path"`
	record.Position
	// Consumed is about how many of the file's own bytes are behind.
	Consumed int64 `json:"consumed,omitempty"`
	// Layout is nil until a record has been read.
	Layout *layout.Layout `json:"layout,omitempty"`
	// Styles are by the names of columns.
	Styles map[string]cell.Style `json:"styles,omitempty"`
	// Stamp is that of the file when it was read. Done says that it was read to its end, and Held that
	// the end was inside a record, which is still to be taken if the file stays as it is.
	Stamp listing.Stamp `json:"stamp"`
	Done  bool          `json:"done,omitempty"`
	Held  bool          `json:"held,omitempty"`
}

func (p position) encode() string {
	text, _ := json.Marshal(p)
	return string(text)
}

func decodePosition(name, text string) (p position, err error) {
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return p, abi.Errorf(abi.Fatal, "the stored position of %s is damaged: %w; %s", name, err, startOver)
	}
	return p, nil
}

// part is a file, its position and the name of that.
type part struct {
	listing.File
	name string
	at   position
}

func (s *fileSource) finished(p part) bool {
	return p.at.Done && p.at.Stamp == p.Stamp && p.at.Path == p.Label() && (!p.at.Held || !s.settled(p.Stamp))
}

// place finds each file's position, and returns those that no file has as gone.
func (s *fileSource) place(ctx context.Context, files []listing.File, stored source.Positions) (parts []part, gone map[string]position, err error) {
	gone, parts = map[string]position{}, make([]part, len(files))
	byPath := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if name == inferredName {
			continue
		} else if gone[name], err = decodePosition(name, stored[name]); err != nil {
			return nil, nil, err
		}
		byPath[gone[name].Path] = append(byPath[gone[name].Path], name)
	}
	claim := func(p *part, names []string, fits func(position) bool) {
		for _, name := range names {
			if at, free := gone[name]; p.name == "" && free && fits(at) {
				p.name, p.at = name, at
				delete(gone, name)
			}
		}
	}
	for i, file := range files {
		parts[i].File = file
		claim(&parts[i], byPath[file.Label()], func(at position) bool { return at.Stamp.Inode == file.Inode })
	}
	byInode, byTime := map[uint64][]string{}, map[int64][]string{}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		stamp := gone[name].Stamp
		byInode[stamp.Inode], byTime[stamp.Modified] = append(byInode[stamp.Inode], name), append(byTime[stamp.Modified], name)
	}
	for i, file := range files {
		claim(&parts[i], slices.Concat(byInode[file.Inode], byTime[file.Modified]), func(at position) bool {
			moved, failure := s.moved(ctx, part{file, "", at})
			err = errors.Join(err, failure)
			return moved
		})
	}
	for i, file := range files {
		p := &parts[i]
		if claim(p, byPath[file.Label()], func(position) bool { return true }); file.Path == standardInput && p.at.Stamp != file.Stamp {
			p.at = position{}
		}
		for n := 1; p.name == ""; n++ {
			// No path has two slashes in a row, so this is no other file's name.
			if name := strings.TrimSuffix(fmt.Sprintf("%s//%d", file.Label(), n), "//1"); stored[name] == "" {
				p.name = name
			}
		}
	}
	return parts, gone, err
}

// moved reports whether a file is the one that had a position under another path. Equal text does not
// prove that, as tomorrow's export may equal today's, and neither does the inode, which is soon used again.
func (s *fileSource) moved(ctx context.Context, p part) (bool, error) {
	was := p.at.Stamp
	kept := was.Modified == p.Modified && (was.Size == p.Size || p.Label() == p.at.Path+".gz")
	if p.at.Offset == 0 || p.at.Path == p.Label() || !kept && (was.Inode != p.Inode || was.Size >= p.Size) {
		return false, nil
	}
	in, err := s.openInput(ctx, p, nil)
	if errors.Is(err, record.ErrChanged) || errors.Is(err, record.ErrShorter) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	in.close()
	return true, nil
}
