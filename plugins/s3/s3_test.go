package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestFilesAppearOnlyAtTheCommitAndSortInOrder(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host("max_row_count=3")
	late, early := staging(t, h, 10, 8, 8), staging(t, h, 9, 1, 7)
	want(t, "files before the commit", p.files(), nil)
	want(t, "staged files", len(p.hidden()), 4)
	for _, location := range p.hidden() {
		want(t, "a staged file's extension", path.Ext(location), "")
	}
	c := newCoordinator(t, h)
	must(t, errors.Join(commit(c, 10, late, early), c.Settle()))
	want(t, "files", p.layout(), []string{"1 2 3", "4 5 6", "7", "8"})
	want(t, "litter", p.litter(), nil)
}

func TestLocalFilesAppearOnlyAtTheCheckpoint(t *testing.T) {
	p := newPlace(t, "out")
	w, err := p.host("max_row_count=2").NewWriter(abi.Local)
	must(t, err)
	must(t, w.Write(1, rows(t, 1, 5)))
	want(t, "files before the checkpoint", p.files(), nil)
	_, err = w.Checkpoint(1)
	must(t, err)
	want(t, "files", p.layout(), []string{"1 2", "3 4", "5"})
	want(t, "litter", p.litter(), nil)
}

func setClock(t *testing.T, at time.Time) {
	rolling.Now = func() time.Time { return at }
	t.Cleanup(func() { rolling.Now = time.Now })
}

func TestRisingWavesNamesAndTheTopOfABucket(t *testing.T) {
	p := place{Server: shared.Get(t), t: t}
	name := path.Base(s3server.NewFolder())
	p.location = "s3://" + name + "/"
	must(t, p.MakeBucket(name))
	setClock(t, time.Date(2026, 4, 1, 12, 30, 0, 0, time.UTC))
	h := sinktest.New(t, connector{}, abi.Sink{Schema: ids, Properties: map[string]string{
		"s3.bucket_name": name, "s3.region_name": s3server.Region, "s3.endpoint_url": p.Endpoint(), "s3.credentials.access": s3server.AccessKey,
		"s3.credentials.secret": s3server.SecretKey, "path_partition_prefix": "hour", "rollover_seconds": "5", "format": "PLAIN", "encode": "CSV",
	}})
	must(t, h.Validate())
	s, c := staging(t, h, 7, 1, 2), newCoordinator(t, h)
	must(t, errors.Join(commit(c, 7, s), c.Settle()))
	file := fmt.Sprintf("%s2026-04-01 12:00/%020d_%s_000000.csv", p.location, 7, s.ID)
	want(t, "objects", p.List(t, p.location), []string{file})
	want(t, "contents", string(p.Get(t, file)), "id\n1\n2\n")
}

func TestALargeFileGoesUpInPartsAsItIsWritten(t *testing.T) {
	readers.Need(t)
	p, parts := newPlace(t, "out"), make(chan struct{}, 100)
	h := p.host("encode=parquet", "s3.endpoint="+p.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("partNumber") {
			parts <- struct{}{}
		}
		server.ServeHTTP(w, r)
	}))
	h.Sink.Schema = suite.Columns("id int32, noise bytea")
	w, err := h.NewWriter(abi.Coordinated)
	must(t, err)
	const count = 40
	random, noise, b := rand.NewChaCha8([32]byte{}), make([]byte, 1<<20), batch.NewBuilder(&h.Sink.Schema)
	var sums []string
	for id := range count {
		_, _ = random.Read(noise)
		b.Truncate(0)
		must(t, errors.Join(b.Append(batch.Insert, id, noise), w.Write(1, b.Batch())))
		sums = append(sums, fmt.Sprintf("%x", sha256.Sum256(noise)))
	}
	if len(parts) < 6 {
		t.Fatalf("only %d parts went up before the checkpoint", len(parts))
	}
	s, err := w.Checkpoint(1)
	must(t, err)
	want(t, "files before the commit", p.files(), nil)
	must(t, commit(newCoordinator(t, h), 1, s))
	var got []string
	readers.Script("testdata/sums.py").Call(t, &got, "sums", p.files(), p.Properties())
	want(t, "digests", got, sums)
}

// large is a row for a sink of one varchar, which takes more than one part.
func large(t *testing.T) *batch.Batch {
	return suite.Batch(t, suite.Columns("note varchar"), suite.Insert(strings.Repeat("x", 6<<20)))
}

func TestAbortLeavesNoUploadAndSparesOtherStages(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host("max_row_count=1")
	kept, whole := staging(t, h, 1, 1, 2), staging(t, h, 1, 3, 5)
	h.Sink.Schema = *large(t).Schema()
	w, err := h.NewWriter(abi.Local)
	must(t, err)
	must(t, errors.Join(w.Write(1, large(t)), w.Write(1, large(t))))
	partial := w.Stage()
	must(t, w.Close())
	uploads := p.uploads()
	want(t, "uploads", len(uploads), 1)
	p.Crash() // after which MinIO lists an upload only by its exact key
	must(t, p.Start())
	want(t, "uploads after the restart", len(p.Uploads(t, uploads[0])), 1)

	c := newCoordinator(t, h)
	for range 2 {
		must(t, c.Abort(abi.Abort{Stages: []string{whole.ID, partial, strings.Repeat("0", 32)}}))
	}
	want(t, "uploads after the abort", len(p.Uploads(t, uploads[0])), 0)
	rig.WantWords(t, fmt.Sprint(commit(c, 1, kept, whole)), "is gone")
	must(t, errors.Join(commit(c, 1, kept), c.Abort(abi.Abort{Timeline: true})))
	want(t, "files", p.layout(), []string{"1", "2"})
	want(t, "litter", p.litter(), nil)
}

func TestDamagedStagingPublishesAndDeletesNothing(t *testing.T) {
	for words, damage := range map[string]func(place, string){
		"is gone":             func(p place, location string) { p.Delete(t, location) },
		"has 5 bytes instead": func(p place, location string) { p.Put(t, location, []byte("short")) },
	} {
		p := newPlace(t, "out")
		h := p.host("max_row_count=1")
		must(t, commit(newCoordinator(t, h), 1, staging(t, h, 1, 1, 1))) // leaves its marker behind
		s := staging(t, h, 2, 2, 4)
		damage(p, p.location+stagedName(s.ID, 2))
		before := p.litter()
		for range 2 {
			suite.WantError(t, commit(newCoordinator(t, h), 2, s), abi.Fatal, words, "nothing was published")
		}
		want(t, "files", p.layout(), []string{"1"})
		want(t, "litter", p.litter(), before)
	}
}

func TestForeignMetadataIsRefused(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host()
	s := staging(t, h, 1, 1, 1)
	for _, metadata := range []string{`{"format":2}`, "{", strings.Replace(string(s.Metadata), `"format":1`, `"format":0`, 1)} {
		s.Metadata = []byte(metadata)
		rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, h), 1, s)), "staging format 1")
	}
	want(t, "files", p.files(), nil)
}

func TestBadSettingsAreRefused(t *testing.T) {
	p := newPlace(t, "out")
	for property, words := range map[string]string{
		"s3.path=s3://lake/a":                  `"s3.path" must be a folder`,
		"s3.path=a/../b":                       `"s3.path" must be a folder`,
		"s3.path=a\nb":                         `"s3.path" must be a folder`,
		"s3.path=" + strings.Repeat("a/", 500): "more than 850 bytes",
		"s3.bucket_name=lake/a":                "not the name of a bucket",
		"s3.secret.key=":                       "s3.secret.key",
		"max_file_size=5GiB":                   "maximum",
		"format=parquet":                       "encode = json, csv or parquet",
	} {
		suite.WantError(t, p.host(property).Validate(), abi.InvalidConfig, words)
	}
	h := p.host("s3.bucket_name=missing")
	_, writerErr := h.NewWriter(abi.Local)
	_, coordinatorErr := h.NewCoordinator()
	for _, err := range []error{h.Validate(), writerErr, coordinatorErr} {
		suite.WantError(t, err, abi.TargetMismatch, "NoSuchBucket", "s3://missing/")
	}
}

func TestEveryOptionOfFSIsOffered(t *testing.T) {
	fs, fsErr := manifest.Load("../fs/" + manifest.FileName)
	own, err := manifest.Load(manifest.FileName)
	must(t, errors.Join(fsErr, err))
	for _, property := range fs.Properties {
		same, _ := manifest.Find(own.Properties, property.Name)
		if property.Name == "max_file_size" {
			same.Max = property.Max
		}
		if property.Name != "fs.path" {
			want(t, property.Name, same, property)
		}
	}
}
