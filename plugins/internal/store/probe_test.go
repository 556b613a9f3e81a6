package store

import (
	"net/http"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestAServerThatIgnoresConditionsOverwritesNothing(t *testing.T) {
	server, folder := shared.Get(t), s3server.NewFolder()
	server.Put(t, folder+"/v1", []byte("theirs"))
	s := open(t, config(server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Del("If-None-Match")
		server.ServeHTTP(w, r)
	})))
	for range 2 {
		suite.WantError(t, s.PutNew(t.Context(), folder+"/v1", []byte("ours")), abi.TargetMismatch, "ignores If-None-Match")
	}
	want(t, "contents", string(server.Get(t, folder+"/v1")), "theirs")
	want(t, "files", server.List(t, folder), []string{folder + "/v1"})
}
