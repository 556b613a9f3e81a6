package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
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
	return path.Base(r.URL.Query().Get("prefix")) != stagingFolder
}

func copying(r *http.Request) bool { return r.Header.Get("X-Amz-Copy-Source") != "" }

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

// take moves away the files that are no longer staged, as a reader may.
func (p place) take() (taken []string) {
	contents, hidden := p.layout(), p.hidden()
	for i, location := range p.files() {
		name := strings.FieldsFunc(path.Base(location), func(r rune) bool { return r == '_' || r == '.' })
		n, err := strconv.Atoi(name[2])
		if must(p.t, err); !slices.Contains(hidden, p.location+stagedName(name[1], n)) {
			p.Delete(p.t, location)
			taken = append(taken, contents[i])
		}
	}
	return taken
}

// A reader takes the files away as they come, except one whose staged copy is still there: that would come again.
func TestACommitCutShortAtAnyRequestRollsForward(t *testing.T) {
	for n := 1; ; n++ {
		p := newPlace(t, "out")
		h := p.host("max_row_count=1")
		stages := []abi.Stage{staging(t, h, 1, 1, 2), staging(t, h, 2, 3, 3)}
		cut, fired := p.faulty(h, anyRequest, n, deny)
		if err := commit(newCoordinator(t, cut), 2, stages...); fired() != (err != nil) {
			t.Fatalf("request %d: got %v", n, err)
		}
		copies := len(p.files())
		arrived := p.take()
		for range 2 {
			again, copiedTwice := p.faulty(h, copying, 3-copies+1, deny)
			must(t, commit(newCoordinator(t, again), 2, stages...))
			want(t, "whether a file was copied twice", copiedTwice(), false)
			arrived, copies = append(arrived, p.take()...), 3
		}
		want(t, fmt.Sprint("files after request ", n), arrived, []string{"1", "2", "3"})
		must(t, newCoordinator(t, h).Settle())
		if want(t, "litter", p.litter(), nil); !fired() {
			return
		}
	}
}

func TestAFileTakenBeforeItsStagedCopyIsRemovedComesAgainUnderItsName(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host()
	s := staging(t, h, 1, 1, 2)
	cut, _ := p.faulty(h, func(r *http.Request) bool { return r.Method == http.MethodDelete }, 1, deny)
	rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, cut), 1, s)), "AccessDenied")
	names := p.files()
	p.Delete(t, names[0])
	must(t, commit(newCoordinator(t, h), 1, s))
	want(t, "names", p.files(), names)
	want(t, "files", p.layout(), []string{"1 2"})
}

// The connection breaks while the server works, as when the host is killed.
func TestARequestBrokenOffOnTheServerLosesNothing(t *testing.T) {
	p, random := newPlace(t, "out"), rand.New(rand.NewPCG(1, 1))
	h := p.host()
	var wanted []string
	for id := range 60 {
		s, after := staging(t, h, uint64(id+1), id, id), time.Duration(random.Int64N(int64(4*time.Millisecond)))
		cut, _ := p.faulty(h, copying, 1, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			ctx, cancel := context.WithTimeout(context.Background(), after)
			defer cancel()
			server.ServeHTTP(httptest.NewRecorder(), r.WithContext(ctx))
			deny(w, r, nil)
		})
		rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, cut), s.Epoch, s)), "AccessDenied")
		must(t, commit(newCoordinator(t, h), s.Epoch, s))
		wanted = append(wanted, fmt.Sprint(id))
	}
	want(t, "files", p.layout(), wanted)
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
	rows := large(t)
	for n := 1; ; n++ {
		p := newPlace(t, "out")
		h := p.host("max_row_count=1")
		h.Sink.Schema = *rows.Schema()
		cut, fired := p.faulty(h, anyRequest, n, deny)
		w, err := cut.NewWriter(abi.Coordinated)
		must(t, err)
		must(t, w.Write(1, suite.Batch(t, h.Sink.Schema, suite.Insert("small"))))
		id := w.Stage()
		if err = w.Write(1, rows); err == nil {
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
	h.Sink.Schema = *large(t).Schema()
	_, err := tryStage(h, abi.Local, 1, large(t))
	suite.WantError(t, err, abi.InvalidConfig, "uploading", "check the session token")
}

func TestAMarkerDoesNotCoverAnotherFolder(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host("max_row_count=1")
	s := staging(t, h, 1, 1, 2)
	cut, _ := p.faulty(h, copying, 2, deny)
	rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, cut), 1, s)), "AccessDenied")
	h.Sink.Properties["s3.path"] += "elsewhere"
	rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, h), 1, s)), "is gone")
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
		cut, _ := p.faulty(h, copying, 2, deny)
		rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, cut), 2, second)), "AccessDenied")
		arrived := p.take()
		close(resume)
		<-ended
		must(t, errors.Join(commit(c, 2, second), c.Settle()))
		want(t, fmt.Sprint("files after request ", n), append(arrived, p.take()...), []string{"1", "2", "3", "4"})
		want(t, "litter", p.litter(), nil)
	}
}

func TestADeposedCoordinatorThatNeverCommittedSparesItsSuccessorsMarker(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host()
	deposed, staged := newCoordinator(t, h), staging(t, h, 1, 1, 1)
	must(t, errors.Join(commit(newCoordinator(t, h), 1, staged), deposed.Settle()))
	want(t, "files", p.take(), []string{"1"})
	must(t, errors.Join(commit(newCoordinator(t, h), 1, staged), newCoordinator(t, h).Settle()))
	want(t, "files and litter", append(p.files(), p.litter()...), nil)
}

func TestAStagedFileThatVanishesDuringTheCommitFailsIt(t *testing.T) {
	p := newPlace(t, "out")
	h := p.host()
	staged := staging(t, h, 1, 1, 1)
	robbed, _ := p.faulty(h, copying, 1, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		p.Delete(t, p.location+stagedName(staged.ID, 0))
		server.ServeHTTP(w, r)
	})
	rig.WantWords(t, fmt.Sprint(commit(newCoordinator(t, robbed), 1, staged)), "was removed during the commit")
}
