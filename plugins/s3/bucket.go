package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
	"github.com/sinkhost/sinkhost/sdk"
)

// stagingFormat numbers the metadata and the names of notes together.
const stagingFormat = 1

// Notes lie within the sink's folder, so that a sink that is opened with another finds no intent there. Their
// suffix keeps them from a reader's **/*.parquet.
const noteFolder, noteSuffix = ".sinkhost/", ".note"

// staged is a writer's metadata: its files, in the order of their rows.
type staged struct {
	Format int    `json:"format"`
	Files  []file `json:"files"`
}

type file struct {
	// Name is below the sink's folder.
	Name string `json:"name"`
	// Begun is a time, in Unix seconds, at which the upload had not started yet.
	Begun int64 `json:"begun"`
	s3.Upload
}

// bucket knows the keys of what the sink keeps in it.
//
// A note is an empty object whose name has an owner and a text. A stage has one for
// each file, from before its upload starts until it is published or aborted: an abort gets only the stage's
// id, and MinIO finds an upload only by its exact key. A timeline has one for each commit under way.
type bucket struct {
	*s3.Client
	// folder is empty or ends in a slash.
	name, folder string
}

func newBucket(sink *sdk.Sink) (b *bucket, err error) {
	var p struct {
		s3.Properties
		Bucket string `prop:"s3.bucket_name"`
		Path   string `prop:"s3.path"`
	}
	if err := sink.Decode(&p); err != nil {
		return nil, err
	}
	if err := s3.CheckBucket(p.Bucket); err != nil {
		return nil, err
	}
	b = &bucket{name: p.Bucket}
	if b.folder, err = folderKey(p.Path); err != nil {
		return nil, err
	}
	config, err := p.S3()
	if err != nil {
		return nil, err
	}
	b.Client, err = s3.New(config)
	return b, err
}

// maxFolder leaves room for our own names in the 1,024 bytes of a key.
const maxFolder = 850

// folderKey refuses what servers and readers disagree about.
func folderKey(path string) (string, error) {
	path = strings.Trim(path, "/")
	switch {
	case path == "":
		return "", nil
	case len(path) > maxFolder:
		return "", abi.Errorf(abi.InvalidConfig, `property "s3.path" has more than %d bytes`, maxFolder)
	case strings.ContainsFunc(path, unicode.IsControl) || slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return part == "" || part == "." || part == ".." }):
		return "", abi.Errorf(abi.InvalidConfig, `property "s3.path" must be a folder in the bucket, such as exports/orders, without a scheme, "//", ".", ".." or control characters`)
	}
	return path + "/", nil
}

func (b *bucket) object(name string) s3.Object {
	return s3.Object{Bucket: b.name, Key: b.folder + name}
}

// probe makes a request that needs the server, the keys and the bucket, and that finds one name at most. A sink
// that fails it has begun no stage, for which an abort would then be owed.
func (b *bucket) probe(ctx context.Context) error {
	_, err := b.List(ctx, b.object(strings.TrimSuffix(noteFolder, "/")))
	return err
}

func (b *bucket) notesOf(owner string) s3.Object {
	return b.object(fmt.Sprintf("%s%s-%d-", noteFolder, owner, stagingFormat))
}

func (b *bucket) note(owner, text string) s3.Object {
	note := b.notesOf(owner)
	note.Key += url.QueryEscape(text) + noteSuffix
	return note
}

// notes returns the texts of an owner's notes.
func (b *bucket) notes(ctx context.Context, owner string) (texts []string, err error) {
	prefix := b.notesOf(owner)
	entries, err := b.List(ctx, prefix)
	for _, e := range entries {
		escaped, isNote := strings.CutSuffix(strings.TrimPrefix(e.Key, prefix.Key), noteSuffix)
		if text, err := url.QueryUnescape(escaped); isNote && err == nil {
			texts = append(texts, text)
		}
	}
	return texts, err
}

func (b *bucket) removeNotes(ctx context.Context, owner string, texts []string) error {
	return s3.Each(texts, func(text string) error { return b.Delete(ctx, b.note(owner, text)) })
}

// publish completes a stage's files in the order of their rows, and then removes their notes. A file that
// is not pending is passed over. If one turns out not to be, gone says whether that is an error.
func (b *bucket) publish(ctx context.Context, stage string, files []file, pending func(file) bool, gone func(file) error) error {
	var names []string
	for _, f := range files {
		if names = append(names, f.Name); !pending(f) {
			continue
		}
		err := b.Complete(ctx, b.object(f.Name), f.Upload)
		if abi.KindOf(err) == abi.TargetMismatch {
			// An attempt whose answer was lost may have completed it, or another coordinator.
			if there, lookErr := b.published(ctx, f); there || lookErr != nil {
				err = lookErr
			} else if errors.Is(err, fs.ErrNotExist) {
				err = gone(f)
			}
		}
		if err != nil {
			return err
		}
	}
	return b.removeNotes(ctx, stage, names)
}

func (b *bucket) published(ctx context.Context, f file) (bool, error) {
	size, err := b.Size(ctx, b.object(f.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && size == f.Size, err
}

// discard aborts a stage's uploads. It removes no file, since a local epoch may have published some.
func (b *bucket) discard(ctx context.Context, stage string) error {
	names, err := b.notes(ctx, stage)
	if err != nil {
		return err
	}
	if err := s3.Each(names, func(name string) error { return b.AbortUploads(ctx, b.object(name)) }); err != nil {
		return err
	}
	return b.removeNotes(ctx, stage, names)
}
