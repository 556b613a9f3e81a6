package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
	"github.com/sinkhost/sinkhost/sdk"
)

// stagingFormat numbers the staged names, the metadata and the intent markers together.
const stagingFormat = 1

// stagingFolder lies within the sink's folder, so that a sink that is opened with another finds no intent
// there. Its names start with the id of a stage or a timeline, and lack the extension that readers look for.
const stagingFolder = ".sinkhost"

// staged is a writer's metadata: its files, in the order of their rows.
type staged struct {
	Format int            `json:"format"`
	Files  []rolling.File `json:"files"`
}

// move is the publishing of one file. Both names are below the sink's folder.
type move struct {
	from, to string
	size     int64
}

func stagedName(stage string, n int) string { return fmt.Sprintf("%s/%s-%d", stagingFolder, stage, n) }

func movesOf(stage abi.Stage, files []rolling.File) []move {
	moves := make([]move, len(files))
	for n, file := range files {
		moves[n] = move{from: stagedName(stage.ID, n), to: file.Name(stage.Epoch, stage.ID, n), size: file.Size}
	}
	return moves
}

// bucket is the sink's folder in one.
type bucket struct {
	client *s3.Client
	store  store.Store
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
	if b.client, err = s3.New(config); err != nil {
		return nil, err
	}
	b.store = store.Buckets(b.client)
	return b, nil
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

func (b *bucket) location(name string) string { return b.name + "/" + b.folder + name }

// probe makes a request that needs the server, the keys and the bucket, and that finds one name at most. A sink
// that fails it has begun no stage, for which an abort would then be owed.
func (b *bucket) probe(ctx context.Context) error {
	_, err := b.client.List(ctx, b.object(stagingFolder))
	return err
}

// listStaging returns the size of each object in the staging folder whose name starts so, by its name
// below the sink's folder.
func (b *bucket) listStaging(ctx context.Context, prefix string) (map[string]int64, error) {
	entries, err := b.store.List(ctx, b.location(stagingFolder), prefix)
	sizes := map[string]int64{}
	for _, e := range entries {
		sizes[stagingFolder+"/"+e.Name] = e.Size
	}
	return sizes, err
}

// publish removes a staged file only once it is copied. It fails with fs.ErrNotExist if there is none.
func (b *bucket) publish(ctx context.Context, m move) error {
	if err := b.client.Copy(ctx, b.object(m.from), b.object(m.to), m.size); err != nil {
		return err
	}
	return b.client.Delete(ctx, b.object(m.from))
}

func (b *bucket) published(ctx context.Context, m move) (bool, error) {
	size, err := b.client.Size(ctx, b.object(m.to))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && size == m.size, err
}

// Close closes the connections.
func (b *bucket) Close() error { return b.store.Close() }
