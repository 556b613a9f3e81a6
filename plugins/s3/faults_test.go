package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

type fault = func(w http.ResponseWriter, r *http.Request, server http.Handler)

// loseAnswer is followed by another attempt.
func loseAnswer(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// deny ends the connector's call, as a crash would.
func deny(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(http.StatusForbidden)
	_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code></Error>")
}

// anyRequest leaves out the probe with which a writer or a coordinator opens.
func anyRequest(r *http.Request) bool {
	return path.Base(r.URL.Query().Get("prefix"))+"/" != noteFolder
}

func completing(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

// faulty returns the same sink behind a proxy, which gives the fault to the nth request that matches.
func (p place) faulty(h *sinktest.Host, matches func(*http.Request) bool, n int, f fault) (_ *sinktest.Host, fired func() bool) {
	var seen atomic.Int64
	sink := h.Sink
	sink.Properties = rig.With(maps.Clone(sink.Properties), "s3.endpoint="+p.Proxy(p.t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if matches(r) && seen.Add(1) == int64(n) {
			f(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	return sinktest.New(p.t, connector{}, sink), func() bool { return seen.Load() >= int64(n) }
}

// take moves the files away, as a reader may.
func (p place) take() []string {
	taken := p.layout()
	for _, location := range p.files() {
		p.Delete(p.t, location)
	}
	return taken
}

func TestACommitCutShortAtAnyRequestRollsForward(t *testing.T) {
	for n := 1; ; n++ {
		p := newPlace(t, "out")
		h := p.host("max_row_count=1")
		stages := []abi.Stage{staging(t, h, 1, 1, 2), staging(t, h, 2, 3, 3)}
		cut, fired := p.faulty(h, anyRequest, n, deny)
		if err := commit(newCoordinator(t, cut), 2, stages...); fired() != (err != nil) {
			t.Fatalf("request %d: got %v", n, err)
		}
		arrived, c := p.take(), newCoordinator(t, h)
		for range 2 {
			must(t, commit(c, 2, stages...))
			arrived = append(arrived, p.take()...)
		}
		want(t, fmt.Sprint("files after request ", n), arrived, []string{"1", "2", "3"})
		must(t, c.Settle())
		if want(t, "litter", p.litter(), nil); !fired() {
			return
		}
	}
}

func TestALostAnswerDoublesAndLeavesNothing(t *testing.T) {
	for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
		for n := 1; ; n++ {
			p := newPlace(t, "out")
			h, fired := p.faulty(p.host(), anyRequest, n, loseAnswer)
			s, err := tryStage(h, mode, 1, rows(t, 1, 2))
			if must(t, err); mode == abi.Coordinated {
				c := newCoordinator(t, h)
				must(t, errors.Join(commit(c, 1, s), c.Settle()))
			}
			want(t, fmt.Sprint(mode, " files after request ", n), p.layout(), []string{"1 2"})
			if want(t, "litter", p.litter(), nil); !fired() {
				break
			}
		}
	}
}

func TestAWriterCutShortAtAnyRequestIsAborted(t *testing.T) {
	for n := 1; ; n++ {
		p := newPlace(t, "out")
		h := p.host("max_row_count=1")
		cut, fired := p.faulty(h, anyRequest, n, deny)
		w, err := cut.NewWriter(abi.Coordinated)
		must(t, err)
		must(t, w.Write(1, rows(t, 1, 1)))
		id := w.Stage()
		if err = w.Write(1, rows(t, 2, 2)); err == nil {
			_, err = w.Checkpoint(1)
		}
		if fired() != (err != nil) {
			t.Fatalf("request %d: got %v", n, err)
		}
		must(t, errors.Join(w.Close(), newCoordinator(t, h).Abort(abi.Abort{Stages: []string{id}})))
		if want(t, "what is left", append(p.files(), p.litter()...), nil); !fired() {
			return
		}
	}
}

// The host decides by the kind whether to try again, and a part goes up from within the encoder.
func TestAPartsErrorKeepsItsKind(t *testing.T) {
	p := newPlace(t, "out")
	h, _ := p.faulty(p.host(), anyRequest, 3, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
	})
	h.Sink.Schema = suite.Columns("note varchar")
	b := batch.NewBuilder(&h.Sink.Schema)
	must(t, b.Append(batch.Insert, strings.Repeat("x", 6<<20)))
	_, err := tryStage(h, abi.Local, 1, b.Batch())
	suite.WantError(t, err, abi.InvalidConfig, "uploading", "check the session token")
}

// halfCommit publishes the first of a stage's two files.
func halfCommit(t *testing.T) (place, *sinktest.Host, abi.Stage) {
	p := newPlace(t, "out")
	h := p.host("max_row_count=1")
	s := staging(t, h, 1, 1, 2)
	cut, _ := p.faulty(h, completing, 2, deny)
	rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, cut), 1, s)), "AccessDenied")
	want(t, "files", p.layout(), []string{"1"})
	return p, h, s
}

func TestAnUploadThatMayHaveExpiredStopsACommitUnderWay(t *testing.T) {
	p, h, s := halfCommit(t)
	p.expire()
	setClock(t, time.Now().Add(24*time.Hour))
	c := newCoordinator(t, h)
	err := commit(c, 1, s)
	suite.WantError(t, err, abi.Fatal, "000001.json is gone", "rows are lost")
	_, note, _ := strings.Cut(err.Error(), "delete ")
	want(t, "whether it names a note", slices.Contains(p.notes(), note), true)
	p.Delete(t, note)
	must(t, errors.Join(commit(c, 1, s), c.Settle()))
	want(t, "litter", p.litter(), nil)
}

func TestAnIntentDoesNotCoverAnotherFolder(t *testing.T) {
	p, h, s := halfCommit(t)
	h.Sink.Properties["s3.path"] += "elsewhere"
	rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, h), 1, s)), "is gone")
	want(t, "uploads", len(p.uploads()), 1)
}

// The deposed one stops at each of its requests in turn, while its successor finishes that commit, a reader takes
// the files, and the next commit gets halfway.
func TestADeposedCoordinatorDoesNoHarm(t *testing.T) {
	for n := 1; ; n++ {
		p := newPlace(t, "out")
		h := p.host("max_row_count=1")
		first, second := staging(t, h, 1, 1, 2), staging(t, h, 2, 3, 4)
		stopped, resume, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
		slow, _ := p.faulty(h, anyRequest, n, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			close(stopped)
			select {
			case <-resume:
				server.ServeHTTP(w, r)
			case <-t.Context().Done():
			}
		})
		deposed := newCoordinator(t, slow)
		go func() {
			defer close(ended)
			_, _ = commit(deposed, 1, first), deposed.Settle() // it may fail, or not
		}()
		select {
		case <-stopped:
		case <-ended:
			return
		}
		c := newCoordinator(t, h)
		must(t, errors.Join(commit(c, 1, first), c.Settle()))
		cut, _ := p.faulty(h, completing, 2, deny)
		rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, cut), 2, second)), "AccessDenied")
		arrived := p.take()
		close(resume)
		<-ended
		must(t, errors.Join(commit(c, 2, second), c.Settle()))
		want(t, fmt.Sprint("files after request ", n), append(arrived, p.take()...), []string{"1", "2", "3", "4"})
		want(t, "litter", p.litter(), nil)
	}
}
