package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
)

// draftPrefix starts the name under which a file is written before it gets its own. Anyone may remove a
// draft, since its writer then writes it again. So what a crash left needs no age to be told apart.
const draftPrefix = ".sinkhost-draft-"

// folders is the Store of absolute paths.
type folders struct {
	// swept holds the folders that have been cleared of drafts.
	swept sync.Map
}

func isDraft(name string) bool { return strings.HasPrefix(name, draftPrefix) }

func (*folders) Create(_ context.Context, path string) (Writer, error) {
	if err := disk.MakeFolder(filepath.Dir(path)); err != nil {
		return nil, disk.Classify(err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, disk.Classify(err)
	}
	return &fileWriter{file: file}, nil
}

type fileWriter struct {
	file   *os.File
	closed bool
}

func (w *fileWriter) Output() io.Writer { return w.file }

func (w *fileWriter) Finish(context.Context) error {
	if err := errors.Join(w.file.Sync(), w.Close()); err != nil {
		return disk.Classify(err)
	}
	return disk.Classify(disk.Sync(filepath.Dir(w.file.Name())))
}

func (w *fileWriter) Close() error {
	if w.closed {
		return nil
	}
	w.closed = true
	return w.file.Close()
}

func (f *folders) Put(_ context.Context, path string, data []byte) error {
	return f.put(path, data, os.Rename)
}

func (f *folders) PutNew(_ context.Context, path string, data []byte) error {
	return f.put(path, data, os.Link)
}

func (f *folders) put(path string, data []byte, name func(draft, path string) error) error {
	folder := filepath.Dir(path)
	if _, swept := f.swept.LoadOrStore(folder, true); !swept {
		if err := removeFiles(folder, isDraft); err != nil {
			return disk.Classify(err)
		}
	}
	for range 100 {
		draft := filepath.Join(folder, draftPrefix+rand.Text())
		if err := writeDraft(draft, data); err != nil {
			return disk.Classify(errors.Join(err, disk.Remove(draft)))
		}
		err := name(draft, path)
		_ = disk.Remove(draft) // or a later sweep does
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil && !errors.Is(err, fs.ErrExist):
			return disk.Classify(err)
		}
		// A file that was there already is synced too: whoever made it may have died before that.
		if err := disk.Sync(folder); err != nil {
			return abi.Errorf(abi.OutcomeUnknown, "%w", err)
		}
		if err != nil {
			return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
		return nil
	}
	return abi.Errorf(abi.Retryable, "something keeps removing the temporary files in %s", folder)
}

func writeDraft(path string, data []byte) error {
	if err := disk.MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

func (*folders) Get(_ context.Context, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return data, disk.Classify(err)
}

func (*folders) Size(_ context.Context, path string) (int64, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return 0, disk.Classify(err)
	case info.IsDir(): // as on S3, where a folder is no object
		return 0, &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	return info.Size(), nil
}

func (*folders) Open(_ context.Context, path string) (Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, disk.Classify(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, disk.Classify(errors.Join(err, file.Close()))
	}
	return fileReader{file, info.Size()}, nil
}

type fileReader struct {
	*os.File
	size int64
}

func (r fileReader) Size() int64 { return r.size }

// List starts again if a file goes while it looks. What has replaced that file would be missing too, and
// the rest could pass for a table's latest state.
func (*folders) List(_ context.Context, folder, prefix string) ([]Entry, error) {
	for range 100 {
		if entries, err := list(folder, prefix); !errors.Is(err, errChanging) {
			return entries, err
		}
	}
	return nil, abi.Errorf(abi.Retryable, "cannot list %s: %w", folder, errChanging)
}

var errChanging = errors.New("its files keep being removed")

func list(folder, prefix string) (entries []Entry, err error) {
	names, err := disk.Names(folder, func(name string) bool { return strings.HasPrefix(name, prefix) && !isDraft(name) })
	if err != nil {
		return nil, disk.Classify(err)
	}
	slices.Sort(names)
	for _, name := range names {
		switch info, err := os.Stat(filepath.Join(folder, name)); {
		case errors.Is(err, fs.ErrNotExist):
			if _, err := os.Lstat(filepath.Join(folder, name)); err != nil { // and not a link that leads nowhere
				return nil, errChanging
			}
		case err != nil:
			return nil, disk.Classify(err)
		case info.IsDir():
			entries = append(entries, Entry{Name: name, Folder: true})
		default:
			entries = append(entries, Entry{Name: name, Size: info.Size()})
		}
	}
	return entries, nil
}

func (*folders) Remove(_ context.Context, paths ...string) error {
	changed := map[string]bool{}
	for _, path := range paths {
		if err := disk.Remove(path); err != nil {
			return disk.Classify(err)
		}
		changed[filepath.Dir(path)] = true
	}
	for folder := range changed {
		if err := disk.Sync(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return disk.Classify(err)
		}
	}
	return nil
}

func (*folders) Purge(_ context.Context, folder, prefix string) error {
	return disk.Classify(removeFiles(folder, func(name string) bool { return strings.HasPrefix(name, prefix) || isDraft(name) }))
}

func removeFiles(folder string, doomed func(name string) bool) error {
	names, err := disk.Names(folder, doomed)
	if err != nil || len(names) == 0 {
		return err
	}
	for _, name := range names {
		path := filepath.Join(folder, name)
		if err := disk.Remove(path); err != nil {
			if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
				return err
			}
		}
	}
	return disk.Sync(folder)
}

func (*folders) Close() error { return nil }
