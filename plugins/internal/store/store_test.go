package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	must   = rig.Must
	shared = daemon.Shared[*s3server.Server]{Launch: s3server.Launch}
)

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

func config(endpoint string) S3 {
	return S3{Endpoint: endpoint, Region: s3server.Region, AccessKey: s3server.AccessKey, SecretKey: s3server.SecretKey}
}

func open(t *testing.T, c S3) Store {
	s, err := Open("", c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// place is a missing folder.
type place struct {
	Store
	config S3
	folder string
	// everything names all that is below it, hidden or unfinished too, without the store's help.
	everything func() []string
}

func everywhere(t *testing.T, test func(*testing.T, place)) {
	t.Run("folder", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "a%20b", "new")
		test(t, place{open(t, S3{}), S3{}, "file://" + dir, func() (names []string) {
			must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					names = append(names, strings.TrimPrefix(path, dir+"/"))
				}
				return err
			}))
			return names
		}})
	})
	t.Run("S3", func(t *testing.T) {
		server, folder := shared.Get(t), s3server.NewFolder()+"/a%20b"
		test(t, place{open(t, config(server.Endpoint())), config(server.Endpoint()), folder, func() (names []string) {
			for _, location := range server.List(t, folder) {
				names = append(names, strings.TrimPrefix(location, folder+"/"))
			}
			for _, location := range server.Uploads(t, folder) {
				names = append(names, "the upload of "+location)
			}
			return names
		}})
	})
}

func begin(t *testing.T, s Store, location string, data []byte) Writer {
	t.Helper()
	ctx, endCall := context.WithCancel(t.Context())
	w, err := s.Create(ctx, location)
	must(t, err)
	endCall()
	for piece := range slices.Chunk(data, 300_001) {
		_, err := w.Output().Write(piece)
		must(t, err)
	}
	return w
}

func TestFilesOfAnySizeReadBack(t *testing.T) {
	everywhere(t, func(t *testing.T, p place) {
		for _, size := range []int{0, 1, 5 << 20, 5<<20 + 1, 10 << 20} {
			location, data := fmt.Sprint(p.folder, "/", size), noise(size)
			w := begin(t, p, location, data)
			must(t, errors.Join(w.Finish(t.Context()), w.Close()))
			got, err := p.Get(t.Context(), location)
			must(t, err)
			want(t, "contents", bytes.Equal(got, data), true)
			stored, err := p.Size(t.Context(), location)
			must(t, err)
			r, err := p.Open(t.Context(), location)
			must(t, err)
			want(t, "sizes", []int64{stored, r.Size()}, []int64{int64(size), int64(size)})
			tail, from := make([]byte, 100), max(0, size-40)
			n, err := r.ReadAt(tail, int64(from))
			want(t, "the end", []any{tail[:n], err}, []any{data[from:], io.EOF})
			must(t, r.Close())
		}
		want(t, "files", p.everything(), []string{"0", "1", "10485760", "5242880", "5242881"})
	})
}

func TestAMissingFileIsToldApart(t *testing.T) {
	everywhere(t, func(t *testing.T, p place) {
		_, getErr := p.Get(t.Context(), p.folder+"/x")
		_, sizeErr := p.Size(t.Context(), p.folder+"/x")
		_, openErr := p.Open(t.Context(), p.folder+"/x")
		for _, err := range []error{getErr, sizeErr, openErr} {
			want(t, fmt.Sprint(err), errors.Is(err, fs.ErrNotExist), true)
		}
		entries, err := p.List(t.Context(), p.folder, "")
		must(t, errors.Join(err, p.Remove(t.Context(), p.folder+"/x"), p.Purge(t.Context(), p.folder, "")))
		want(t, "entries", entries, nil)
	})
}

func TestNamesStayText(t *testing.T) {
	everywhere(t, func(t *testing.T, p place) {
		for _, name := range []string{"a b+c", "%2F%", "x?y=1&z#f", "größe=😀", `"'<&>`, "~!*();:@,$[]{}|^`", "line\nend\x01"} {
			folder := p.folder + "/" + name
			must(t, errors.Join(p.Put(t.Context(), folder+"/"+name, []byte("old")), p.Put(t.Context(), folder+"/"+name, []byte(name))))
			must(t, errors.Join(p.PutNew(t.Context(), folder+"/"+name+"-/deeper", nil), p.PutNew(t.Context(), folder+"/"+name+"-1", nil)))
			entries, err := p.List(t.Context(), folder+"/", name)
			must(t, err)
			want(t, "entries", entries, []Entry{{Name: name, Size: int64(len(name))}, {Name: name + "-", Folder: true}, {Name: name + "-1"}})
			data, err := p.Get(t.Context(), folder+"/"+name)
			must(t, err)
			want(t, "contents", string(data), name)
			must(t, begin(t, p, folder+"/"+name+"-2", noise(5<<20+1)).Close())
			must(t, errors.Join(p.Purge(t.Context(), folder, name), p.Remove(t.Context(), folder+"/"+name+"-/deeper")))
		}
		want(t, "left", p.everything(), nil)
	})
}

func TestOneOfManyMakesANewFile(t *testing.T) {
	everywhere(t, func(t *testing.T, p place) {
		for round := range 10 {
			location, results := fmt.Sprint(p.folder, "/", round), make([]error, 8)
			var racing sync.WaitGroup
			for i := range results {
				s := open(t, p.config)
				racing.Go(func() { results[i] = s.PutNew(t.Context(), location, []byte{byte(i)}) })
			}
			racing.Wait()
			data, err := p.Get(t.Context(), location)
			must(t, err)
			for i, err := range results {
				if won := i == int(data[0]); won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
					t.Fatalf("writer %d won, and the results are %v", data[0], results)
				}
			}
		}
		want(t, "files", p.everything(), strings.Split("0123456789", ""))
	})
}

func TestUnfinishedFilesAreRemovedByNameOrPrefix(t *testing.T) {
	everywhere(t, func(t *testing.T, p place) {
		data, writers := noise(5<<20+1), map[string]Writer{}
		for _, name := range []string{"a1", "a2", "b", "b2"} {
			writers[name] = begin(t, p, p.folder+"/"+name, data)
		}
		must(t, errors.Join(writers["a1"].Finish(t.Context()), writers["a2"].Close(), writers["b"].Close()))
		if p.config.Endpoint != "" { // after which MinIO lists uploads by exact key only
			shared.Get(t).Crash()
			must(t, shared.Get(t).Start())
			want(t, "uploads", len(shared.Get(t).Uploads(t, p.folder+"/a2")), 1)
		}
		later := open(t, p.config)
		must(t, errors.Join(later.Purge(t.Context(), p.folder, "a"), later.Remove(t.Context(), p.folder+"/b"), writers["b2"].Finish(t.Context())))
		want(t, "left", p.everything(), []string{"b2"})
		if p.config.Endpoint != "" {
			want(t, "uploads", len(shared.Get(t).Uploads(t, p.folder+"/a2"))+len(shared.Get(t).Uploads(t, p.folder+"/b")), 0)
		}
	})
}

func TestTheDraftOfAKilledWriterIsHiddenAndThenRemoved(t *testing.T) {
	dir, s := t.TempDir(), open(t, S3{})
	must(t, os.WriteFile(filepath.Join(dir, draftPrefix+"X"), nil, 0o666))
	entries, err := s.List(t.Context(), dir, "")
	must(t, errors.Join(err, s.Put(t.Context(), "file:"+dir+"/x", nil)))
	want(t, "entries", entries, nil)
	_, hidden := rig.Files(t, dir)
	want(t, "hidden", hidden, nil)
}

func TestOtherLocationsAreRefused(t *testing.T) {
	for location, words := range map[string]string{
		"relative/path": "absolute path", "gs://b/x": "s3://BUCKET", "file://host/x": "file:///PATH", "file:x": "file:///PATH", "s3:/b": "s3://BUCKET",
		"s3:///x": "not the name of a bucket", "s3://b?x=1": "not the name of a bucket", "s3://key:secret@b:9000/x": `"b:9000" is not`,
		"s3a://b/x": "s3.secret.key",
	} {
		_, err := Open(location, S3{})
		suite.WantError(t, err, abi.InvalidConfig, words)
	}
}

func TestAListingNeverMissesBothAFileAndItsSuccessor(t *testing.T) {
	s, dir := open(t, S3{}), t.TempDir()
	name := func(n int) string { return filepath.Join(dir, fmt.Sprint("v", n)) }
	must(t, os.WriteFile(name(0), nil, 0o666))
	ended := make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < 3000 && err == nil; n++ {
			err = errors.Join(os.WriteFile(name(n+1), nil, 0o666), os.Remove(name(n)))
		}
		ended <- err
	}()
	empty := 0
	for len(ended) == 0 {
		if entries, err := s.List(t.Context(), dir, "v"); err == nil && len(entries) == 0 {
			empty++
		}
	}
	must(t, <-ended)
	want(t, "empty listings", empty, 0)
}
