package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
)

var schema = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("item", batch.Varchar)}, Key: []int{0}}

const wantPost = `secret {"op":"Insert","id":1,"item":"tea"}` + "\n" + `{"op":"Delete","id":2,"item":null}` + "\n"

func changes(t *testing.T) *batch.Batch {
	rows := batch.NewBuilder(&schema)
	if rows.Append(batch.Insert, 1, "tea") != nil || rows.Append(batch.Delete, 2, nil) != nil {
		t.Fatal("the rows do not fit the schema")
	}
	return rows.Batch()
}

// receive starts a server that answers with the status that the path names, or for 0 hangs up.
func receive(t *testing.T) (*httptest.Server, <-chan string) {
	posts := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- r.Header.Get("Authorization") + " " + string(body)
		status, _ := strconv.Atoi(path.Base(r.URL.Path))
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server, posts
}

func TestOnlySuccessIsDelivery(t *testing.T) {
	server, posts := receive(t)
	for status, want := range map[int]abi.ErrorKind{
		200: "", 204: "", 302: abi.TargetMismatch, 400: abi.BadData, 401: abi.TargetMismatch, 429: abi.Retryable,
		500: abi.OutcomeUnknown, 0: abi.OutcomeUnknown,
	} {
		host := sinktest.New(t, webhook{}, abi.Sink{Schema: schema, Properties: map[string]string{
			"url": server.URL + "/token/" + strconv.Itoa(status), "header.Authorization": "secret",
		}})
		writer, err := host.NewWriter(abi.Local)
		if err != nil {
			t.Fatal(err)
		}
		err = writer.Write(1, changes(t))
		if (err == nil) != (want == "") || err != nil && (abi.KindOf(err) != want || strings.Contains(err.Error(), "token")) {
			t.Errorf("status %d: got %v, want kind %q and no URL", status, err, want)
		}
		if got := <-posts; got != wantPost || len(posts) > 0 {
			t.Errorf("status %d: the server got %q and %d more posts", status, got, len(posts))
		}
	}
}

func TestValidate(t *testing.T) {
	for url, valid := range map[string]bool{"https://hooks.test/a": true, "hooks.test/a": false, "http://a b": false, "": false} {
		err := sinktest.New(t, webhook{}, abi.Sink{Schema: schema, Properties: map[string]string{"url": url}}).Validate()
		if valid != (err == nil) || !valid && abi.KindOf(err) != abi.InvalidConfig {
			t.Errorf("url %q: %v", url, err)
		}
	}
}
