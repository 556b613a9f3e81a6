package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
)

const (
	// uploadPrefix, before a file's name, makes that of an empty object which is there while the file has an
	// unfinished upload. Without it Purge could not find one on MinIO, which lists them by exact key only.
	uploadPrefix = ".sinkhost-upload-"
	// probeName is the object on which conditional writes are tried.
	probeName = ".sinkhost-probe"
)

// buckets is the Store of names of the form BUCKET/KEY.
type buckets struct {
	client *s3.Client
	// probed holds the buckets that are known to honour If-None-Match.
	probed sync.Map
}

// Buckets returns the Store of a client that its caller uses too. It takes BUCKET/KEY for a location, and closes the client.
func Buckets(client *s3.Client) Store { return &buckets{client: client} }

func object(name string) s3.Object {
	bucket, key, _ := strings.Cut(name, "/")
	return s3.Object{Bucket: bucket, Key: key}
}

// split returns a file's folder, with its slash, and its own name.
func split(name string) (folder, base string) {
	at := strings.LastIndexByte(name, '/') + 1
	return name[:at], name[at:]
}

func withSlash(folder string) string { return strings.TrimSuffix(folder, "/") + "/" }

func uploadMarker(name string) s3.Object {
	folder, base := split(name)
	return object(folder + uploadPrefix + base)
}

func (b *buckets) Create(ctx context.Context, name string) (Writer, error) {
	w := &objectWriter{client: b.client, marker: uploadMarker(name)}
	w.upload = b.client.NewWriter(ctx, object(name), func(ctx context.Context) error { return b.client.Put(ctx, w.marker, nil) })
	return w, nil
}

type objectWriter struct {
	client *s3.Client
	upload *s3.Writer
	marker s3.Object
}

func (w *objectWriter) Output() io.Writer { return w.upload }

func (w *objectWriter) Finish(ctx context.Context) error {
	if err := w.upload.Publish(ctx); err != nil || !w.upload.Multipart() {
		return err
	}
	return w.client.Delete(ctx, w.marker)
}

func (w *objectWriter) Close() error { return w.upload.Close() }

func (b *buckets) Put(ctx context.Context, name string, data []byte) error {
	return b.client.Put(ctx, object(name), data)
}

func (b *buckets) PutNew(ctx context.Context, name string, data []byte) error {
	if _, probed := b.probed.Load(object(name).Bucket); !probed {
		folder, _ := split(name)
		if err := b.probe(ctx, object(folder+probeName)); abi.KindOf(err) == abi.OutcomeUnknown {
			return abi.Errorf(abi.Retryable, "%w", err)
		} else if err != nil {
			return err
		}
		b.probed.Store(object(name).Bucket, true)
	}
	return b.client.PutNew(ctx, object(name), data)
}

// probe finds out whether the server refuses to make an object twice. It tries many times, since others
// who probe remove the object too. All use one name, so that the next removes what a crash has left.
func (b *buckets) probe(ctx context.Context, scratch s3.Object) error {
	for range 32 {
		if err := b.client.PutNew(ctx, scratch, nil); errors.Is(err, fs.ErrExist) {
			return b.client.Delete(ctx, scratch)
		} else if err != nil {
			return err
		}
	}
	return errors.Join(abi.Errorf(abi.TargetMismatch, "the S3 server of the bucket %q ignores If-None-Match, so one commit could overwrite another; "+
		"use a server that has conditional writes", scratch.Bucket), b.client.Delete(ctx, scratch))
}

func (b *buckets) Get(ctx context.Context, name string) ([]byte, error) {
	return b.client.Get(ctx, object(name))
}

func (b *buckets) Size(ctx context.Context, name string) (int64, error) {
	return b.client.Size(ctx, object(name))
}

func (b *buckets) Open(ctx context.Context, name string) (Reader, error) {
	size, err := b.Size(ctx, name)
	if err != nil {
		return nil, err
	}
	return objectReader{io.NewSectionReader(ranges{ctx, b.client, object(name)}, 0, size)}, nil
}

type objectReader struct{ *io.SectionReader }

func (objectReader) Close() error { return nil }

type ranges struct {
	ctx    context.Context
	client *s3.Client
	object s3.Object
}

func (r ranges) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.client.ReadFull(r.ctx, r.object, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (b *buckets) List(ctx context.Context, folder, prefix string) ([]Entry, error) {
	entries, err := b.list(ctx, withSlash(folder), prefix)
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == probeName || strings.HasPrefix(e.Name, uploadPrefix) }), err
}

func (b *buckets) list(ctx context.Context, folder, prefix string) (entries []Entry, err error) {
	listed, err := b.client.List(ctx, object(folder+prefix))
	for _, e := range listed {
		// Some tools store an empty object under a folder's own name.
		if name, isFolder := strings.CutSuffix(strings.TrimPrefix(e.Key, object(folder).Key), "/"); name != "" {
			entries = append(entries, Entry{Name: name, Size: e.Size, Folder: isFolder})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

func (b *buckets) Remove(ctx context.Context, names ...string) error {
	doomed, folders := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		folder, _ := split(name)
		doomed[name], folders[folder] = true, true
	}
	for folder := range folders {
		if err := b.dropUploads(ctx, folder, "", func(name string) bool { return doomed[name] }); err != nil {
			return err
		}
	}
	return s3.Each(names, func(name string) error { return b.client.Delete(ctx, object(name)) })
}

// Purge drops uploads first, so that none becomes a file behind its back.
func (b *buckets) Purge(ctx context.Context, folder, prefix string) error {
	folder = withSlash(folder)
	if err := b.dropUploads(ctx, folder, prefix, func(string) bool { return true }); err != nil {
		return err
	}
	entries, err := b.List(ctx, folder, prefix)
	if err != nil {
		return err
	}
	return s3.Each(entries, func(e Entry) error {
		if e.Folder {
			return nil
		}
		return b.client.Delete(ctx, object(folder+e.Name))
	})
}

func (b *buckets) dropUploads(ctx context.Context, folder, prefix string, doomed func(name string) bool) error {
	markers, err := b.list(ctx, folder, uploadPrefix+prefix)
	if err != nil {
		return err
	}
	return s3.Each(markers, func(marker Entry) error {
		name := folder + strings.TrimPrefix(marker.Name, uploadPrefix)
		if !doomed(name) {
			return nil
		}
		if err := b.client.AbortUploads(ctx, object(name)); err != nil {
			return err
		}
		return b.client.Delete(ctx, uploadMarker(name))
	})
}

func (b *buckets) Close() error { return b.client.Close() }
