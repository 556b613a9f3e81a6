package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// behind puts a proxy between the sink and the real catalog.
func (s *sink) behind(handle func(w http.ResponseWriter, r *http.Request, catalog http.Handler)) {
	catalog := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, catalog) }))
	s.t.Cleanup(proxy.Close)
	s.Sink.Properties["catalog.uri"] = proxy.URL
}

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/tables/orders")
}

// Field case 16.
func TestACommitWhoseAnswerIsLostIsMadeOnce(t *testing.T) {
	t.Parallel()
	answers := map[string]http.HandlerFunc{
		"timeout":           func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"broken connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"504":               func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) },
		"409":               func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) },
	}
	for name, answer := range answers {
		for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
			t.Run(fmt.Sprint(name, " ", mode), func(t *testing.T) {
				t.Parallel()
				s := newSink(t, inREST, "id int32", "catalog.timeout=3s")
				var armed atomic.Bool
				s.behind(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
					if isCommit(r) && armed.Swap(false) {
						catalog.ServeHTTP(httptest.NewRecorder(), r)
						catalog = answer
					}
					catalog.ServeHTTP(w, r)
				})
				s.writer, s.coordinator = s.newWriter(mode), s.newCoordinator()
				armed.Store(true)
				if staged := s.stage(ins(1), ins(2)); mode == abi.Coordinated {
					rig.Must(t, s.commit(staged))
				}
				wantEqual(t, armed.Load(), false)
				s.want(ins(1), ins(2))
			})
		}
	}
}

func TestNothingIsRemovedWhileTheOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	s := newSink(t, inREST, "id int32", "commit_retry_num=1")
	var armed, away atomic.Bool
	s.behind(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		if isCommit(r) && armed.Swap(false) {
			catalog.ServeHTTP(httptest.NewRecorder(), r)
			away.Store(true)
		}
		if away.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			catalog.ServeHTTP(w, r)
		}
	})
	staged := s.stage(ins(1), ins(2))
	s.coordinator = s.newCoordinator()
	armed.Store(true)
	suite.WantError(t, s.commit(staged), abi.OutcomeUnknown, "cannot tell", "503")
	away.Store(false)
	s.restart()
	rig.Must(t, s.commit(staged))
	s.want(ins(1), ins(2))
}

func TestAnOutdatedAnswerDoesNotPassForAFailedCommit(t *testing.T) {
	t.Parallel()
	s := newSink(t, inREST, "id int32")
	var armed, lagging atomic.Bool
	var outdated atomic.Pointer[httptest.ResponseRecorder]
	s.behind(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		switch {
		case isCommit(r) && armed.Swap(false):
			catalog.ServeHTTP(httptest.NewRecorder(), r)
			lagging.Store(true)
			w.WriteHeader(http.StatusGatewayTimeout)
		case lagging.Swap(false):
			_, _ = w.Write(outdated.Load().Body.Bytes())
		default:
			if r.Header.Del("Accept-Encoding"); r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/orders") {
				answer := httptest.NewRecorder()
				if catalog.ServeHTTP(answer, r); answer.Code == http.StatusOK {
					outdated.CompareAndSwap(nil, answer)
				}
			}
			catalog.ServeHTTP(w, r)
		}
	})
	s.send(ins(1))
	armed.Store(true)
	s.send(ins(2))
	wantEqual(t, []bool{armed.Load(), lagging.Load()}, "[false false]")
	s.want(ins(1), ins(2))
}

func TestTheCatalogRefusesACommitOnAnOldHead(t *testing.T) {
	t.Parallel()
	s := newSink(t, inREST, "id int32 key, note varchar")
	staged := s.stage(ins(1, "ours"))
	s.coordinator = s.newCoordinator()
	fired := s.faults.once("Put", "/snap-", func(call func() error) error {
		s.Do(t, "append", 1, "theirs")
		s.Do(t, "append", 2, "theirs")
		return call()
	})
	rig.Must(t, s.commit(staged))
	wantEqual(t, *fired, true)
	s.want(ins(1, "ours"), ins(2, "theirs"))
}

func TestTokensAreFetchedAndRenewed(t *testing.T) {
	t.Parallel()
	s := newSink(t, inREST, "id int32", "catalog.credential=app:se:cret&")
	var issued atomic.Int32
	s.behind(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		switch w.Header().Set("Content-Type", "application/json"); {
		case r.URL.Path == "/v1/oauth/tokens" && r.FormValue("client_id") == "app" && r.FormValue("client_secret") == "se:cret&" && r.FormValue("scope") == "catalog":
			fmt.Fprintf(w, `{"access_token":"t%d","token_type":"bearer"}`, issued.Add(1))
		case r.Header.Get("Authorization") == fmt.Sprint("Bearer t", issued.Load()):
			catalog.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s.send(ins(1))
	issued.Add(1)
	s.send(ins(2))
	s.want(ins(1), ins(2))

	s.Sink.Properties["catalog.credential"] = "app:wrong"
	suite.WantError(t, s.Validate(), abi.InvalidConfig, "401", "catalog.credential")
	delete(s.Sink.Properties, "catalog.credential")
	suite.WantError(t, s.Validate(), abi.InvalidConfig, "401", "catalog.token")
	s.Sink.Properties["catalog.token"] = fmt.Sprint("t", issued.Load())
	rig.Must(t, s.Validate())
}

func TestTheCatalogsPrefixAndOddNamesReachTheRightTable(t *testing.T) {
	t.Parallel()
	const name = "a b+c&é"
	s := sinkAt(t, inREST(t, name), suite.Columns("id int32"), "catalog.warehouse=lake one")
	s.Sink.Properties["database.name"] += ".inner level"
	s.Name = s.Sink.Properties["database.name"] + "." + name
	s.behind(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		if r.URL.Path == "/v1/config" && r.FormValue("warehouse") == "lake one" {
			fmt.Fprint(w, `{"defaults":{},"overrides":{"prefix":"one"}}`)
		} else if rest, ok := strings.CutPrefix(r.RequestURI, "/v1/one/"); ok {
			r.URL, _ = url.Parse("/v1/" + rest)
			catalog.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	s.send(ins(1))
	s.want(ins(1))
}

func TestAServerThatIsNoCatalogIsNamed(t *testing.T) {
	t.Parallel()
	s := newSink(t, inREST, "id int32")
	s.behind(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html>") })
	suite.WantError(t, s.Validate(), abi.TargetMismatch, "not that of an Iceberg catalog")
}
