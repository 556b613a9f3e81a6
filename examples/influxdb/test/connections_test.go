package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/influxserver"
	"github.com/sinkhost/sinkhost/test/proxy"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestHTTPSAndARestart(t *testing.T) {
	s := newSink(t, "id int32")
	server, err := influxserver.Launch(true)
	rig.Must(t, err)
	defer server.Close()
	s.server, s.granted, s.properties["url"] = server, server.Address, server.URL
	suite.WantError(t, s.validate(), abi.InvalidConfig, "certificate")

	s.properties["ssl.root.cert"] = server.CA
	survivor, other := s.open(), s.open()
	rig.Must(t, survivor([]any{1}))
	server.Crash()
	suite.WantError(t, other([]any{2}), abi.Retryable, server.Address)
	rig.Must(t, server.Start())
	rig.Must(t, survivor([]any{3})) // its connection has gone meanwhile
	s.want(point{"id": 1}, point{"id": 3})
}

func TestALostAnswer(t *testing.T) {
	s := newSink(t, "id int32")
	between := proxy.New(t, s.server.Address)
	s.granted, s.properties["url"] = between.Address, "http://"+between.Address
	between.LoseReply("204 No Content")
	suite.WantError(t, s.open()([]any{1}), abi.OutcomeUnknown)

	// On a connection that was kept, the same lines are sent again, which doubles nothing.
	write := s.open()
	rig.Must(t, write([]any{2}))
	between.LoseReply("204 No Content")
	rig.Must(t, write([]any{3}))
	if s.want(point{"id": 1}, point{"id": 2}, point{"id": 3}); between.Lost() != 2 {
		t.Errorf("%d answers were lost", between.Lost())
	}
}

// fake aims the sink at a server that answers as InfluxDB 1.6 cannot be made to.
func (s *sink) fake(answer http.HandlerFunc) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer(w, r)
	}))
	s.Cleanup(server.Close)
	s.granted, s.properties["url"] = server.Listener.Addr().String(), server.URL+"/below/"
}

func TestOneConnectionCarriesTheToken(t *testing.T) {
	s, requests := newSink(t, "id int32", "username=", "password=", "token=s3cr=="), make(chan string, 2)
	s.fake(func(w http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprintln(r.RemoteAddr, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Content-Encoding"))
		w.WriteHeader(http.StatusContinue)
		w.WriteHeader(http.StatusNoContent)
	})
	write := s.open()
	rig.Must(t, write([]any{1}))
	rig.Must(t, write([]any{2}))
	if first, second := <-requests, <-requests; first != second || !strings.HasSuffix(first, " /below/write?db=metrics Token s3cr== gzip\n") {
		t.Errorf("the requests are %q and %q", first, second)
	}
}

func TestStatuses(t *testing.T) {
	for status, kind := range map[int]abi.ErrorKind{
		200: abi.InvalidConfig, 302: abi.InvalidConfig, 400: abi.InvalidConfig, 408: abi.OutcomeUnknown,
		429: abi.Retryable, 500: abi.OutcomeUnknown, 502: abi.OutcomeUnknown, 503: abi.Retryable,
	} {
		s := newSink(t, "id int32")
		s.fake(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"message": "in two`)
			w.(http.Flusher).Flush()
			_, _ = io.WriteString(w, ` \u0063hunks"}`)
		})
		suite.WantError(t, s.open()([]any{1}), kind, fmt.Sprintf("status %d: in two chunks", status))
		s.wantRejected()
	}

	s := newSink(t, "id int32")
	s.fake(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("endless ", 1<<18), http.StatusUnprocessableEntity)
	})
	s.write([]any{1}, []any{2})
	s.wantRejected("1 : InfluxDB refuses it: endless", "2 : InfluxDB refuses it: endless")

	s = newSink(t, "id int32", "timeout=50ms")
	s.fake(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	err := s.open()([]any{1})
	for try := 0; abi.KindOf(err) == abi.Retryable && try < 20; try++ { // on a busy machine, connecting can take that long
		err = s.open()([]any{1})
	}
	suite.WantError(t, err, abi.OutcomeUnknown, "timed out after 50 ms")
}

func TestHTTPParserUnderSanitizers(t *testing.T) {
	built.NeedToolchain(t, "c")
	program := filepath.Join(t.TempDir(), "http_test")
	for _, command := range [][]string{
		{"cc", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-I../../../sdk/c", "../http.c", "../http_test.c", "-o", program},
		{program},
	} {
		if messages, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, messages)
		}
	}
}
