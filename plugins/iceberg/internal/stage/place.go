// Package stage writes the files of one writer's epoch, and removes them if they are never to be committed.
package stage

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

// Place is where a stage's files are. They get their final names at once, since a file counts only when a
// snapshot names it.
//
// Two empty files keep an abort from removing what a snapshot names, whatever a slow committer does meanwhile.
// ID.open is there from before the first file until before the first attempt to commit, and without it an abort
// removes nothing. A committer removes it and then looks for ID.aborted; an abort makes that and then looks for
// ID.open. So at least one of them sees the other.
type Place struct {
	files      store.Store
	folder, id string
}

// The names of a stage's files are its id and one of these.
const (
	openMark    = ".open"
	abortedMark = ".aborted"
	// A number follows these, which all start with a hyphen.
	dataName      = "-"
	keysName      = "-keys-"
	positionsName = "-positions-"
	keysRunName   = "-run-keys-"
	rowsRunName   = "-run-rows-"
	listName      = "-files.json"
)

// NewPlace spreads stages over 4,096 folders, so that finding one's files lists few others.
func NewPlace(files store.Store, dataFolder, id string) (*Place, error) {
	if len(id) != 32 || strings.Trim(id, "0123456789abcdef") != "" {
		return nil, abi.Errorf(abi.Fatal, "%.40q is not the id of a stage", id)
	}
	return &Place{files: files, folder: dataFolder + "/" + id[:3], id: id}, nil
}

func (p *Place) at(name string) string { return p.folder + "/" + p.id + name }

func (p *Place) open(ctx context.Context) error {
	mark, err := p.files.Create(ctx, p.at(openMark))
	if err != nil {
		return err
	}
	defer mark.Close()
	return mark.Finish(ctx)
}

func (p *Place) isOpen(ctx context.Context) (bool, error) {
	_, err := p.files.Size(ctx, p.at(openMark))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Abort removes the stage's files, unless a commit of them may have been tried.
func (p *Place) Abort(ctx context.Context) error {
	open, err := p.isOpen(ctx)
	if open {
		if err = p.files.Put(ctx, p.at(abortedMark), nil); err == nil {
			open, err = p.isOpen(ctx)
		}
	}
	if open && err == nil {
		if err = p.files.Purge(ctx, p.folder, p.id+"-"); err == nil {
			err = p.files.Remove(ctx, p.at(openMark))
		}
	}
	if err != nil {
		return err
	}
	return p.files.Remove(ctx, p.at(abortedMark))
}

// Verify fails unless the stage's files are all there, whole, and no abort is at work.
func (s *Staged) Verify(ctx context.Context) error {
	p := s.place
	// The mark is asked for first: an abort that ends in between has removed the files.
	if _, err := p.files.Size(ctx, p.at(abortedMark)); err == nil {
		return abi.Errorf(abi.Fatal, "stage %s has been rolled back", p.id)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := p.files.List(ctx, p.folder, p.id+"-")
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.Name] = entry.Size
	}
	for _, file := range s.Files {
		if size, ok := sizes[path.Base(file.Path)]; !ok {
			return abi.Errorf(abi.Fatal, "the staged file %s is missing", file.Path)
		} else if size != file.Size {
			return abi.Errorf(abi.Fatal, "the staged file %s has %d bytes, and had %d", file.Path, size, file.Size)
		}
	}
	return nil
}

// Seal puts the files out of an abort's reach. They may be committed if it succeeds.
func (s *Staged) Seal(ctx context.Context) error {
	if err := s.place.files.Remove(ctx, s.place.at(openMark)); err != nil {
		return err
	}
	return s.Verify(ctx)
}

// Tidy removes what a committed stage no longer needs, which includes its equality deletes if they were left out.
func (s *Staged) Tidy(ctx context.Context, keysLeftOut bool) error {
	p := s.place
	if keysLeftOut {
		if err := p.files.Purge(ctx, p.folder, p.id+keysName); err != nil {
			return err
		}
	}
	if s.Listed {
		return p.files.Remove(ctx, p.at(listName))
	}
	return nil
}
