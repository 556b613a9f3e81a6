package oci

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"oras.land/oras-go/v2/content"
)

func TestReferences(t *testing.T) {
	for reference, words := range map[string]string{
		"":                            "names no registry",
		"acme":                        "names no registry",
		"acme:1.0.0":                  "names no registry",
		"team/acme:1.0.0":             "names no registry",
		"./acme.wasm":                 "names no registry",
		"/tmp/acme.wasm":              "names no registry",
		"https://r.example/acme:1":    "no scheme",
		"me:hunter2@r.example/acme:1": "no user or password",
		"r.example/Acme:1":            "lower case",
		"r.example/acme@sha256:12":    "invalid",
	} {
		if _, err := parse(reference); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", reference, err, words)
		}
	}
	for reference, plain := range map[string]bool{
		"localhost/a": true, "oci://127.0.0.1:5000/a/b:1": true, "[::1]:5000/a": true,
		"r.example/a": false, "registry:5000/a": false, "localhost.example/a": false, "127.0.0.1.example/a": false,
	} {
		if repo, err := (Client{}).repository(reference); err != nil || repo.PlainHTTP != plain {
			t.Errorf("%s: %v, or plain HTTP is not %v", reference, err, plain)
		}
	}
}

// A real registry sends none of these.
func TestAFaultyRegistry(t *testing.T) {
	digestOf := func(text string) string { return content.NewDescriptorFromBytes("", []byte(text)).Digest.String() }
	layer := func(size int, digest string) string {
		return fmt.Sprintf(`{"mediaType":"application/wasm","size":%d,"digest":%q}`, size, digest)
	}
	layers := func(all ...string) string { return `{"layers":[` + strings.Join(all, ",") + `]}` }
	good := layer(6, digestOf("module"))
	for _, c := range []struct{ manifest, version, words string }{
		{layers(good), ":1", ""},
		{layers(good), "@" + digestOf(layers(good)), ""},
		{layers(good) + " ", "@" + digestOf(layers(good)), "does not match"},
		{layers(layer(6, digestOf("MODULE"))), ":1", "does not match"},
		{layers(layer(3, digestOf("mod"))), ":1", "mismatch"},
		{layers(layer(2<<20, digestOf("module"))), ":1", "the most is 1 MiB"},
		{layers(layer(-1, digestOf("module"))), ":1", "damaged"},
		{layers(layer(6, "md5:../..")), ":1", "damaged"},
		{layers(good, good), ":1", "has 2 layers"},
		{`{"manifests":[]}`, ":1", "no Wasm artifact"},
		{"<html>", ":1", "damaged"},
		{strings.Repeat(" ", maxManifest+1), ":1", "larger than 4 MiB"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := "module"
			if strings.Contains(r.URL.Path, "/manifests/") {
				if body = c.manifest; c.version == ":1" {
					w.Header().Set("Docker-Content-Digest", digestOf(body))
				} else {
					w.Header().Set("Docker-Content-Digest", c.version[1:])
				}
			}
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			_, _ = w.Write([]byte(body))
		}))
		wasm, _, err := Client{}.Pull(t.Context(), server.Listener.Addr().String()+"/a"+c.version, 1<<20)
		if server.Close(); c.words == "" && string(wasm) != "module" || c.words != "" && (err == nil || !strings.Contains(err.Error(), c.words)) {
			t.Errorf("%.200s: got %q and %v, want %q", c.manifest, wasm, err, c.words)
		}
	}
}

func TestAStalledPullEnds(t *testing.T) {
	defer func(before time.Duration) { stallAfter = before }(stallAfter)
	stallAfter = 300 * time.Millisecond
	layer := content.NewDescriptorFromBytes(layerType, []byte("module"))
	manifest := fmt.Sprintf(`{"layers":[{"mediaType":%q,"size":6,"digest":%q}]}`, layerType, layer.Digest)
	for _, stalls := range []string{"/manifests/", "/blobs/"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := "module"
			if strings.Contains(r.URL.Path, "/manifests/") {
				body = manifest
			}
			w.Header().Set("Docker-Content-Digest", content.NewDescriptorFromBytes("", []byte(body)).Digest.String())
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			if !strings.Contains(r.URL.Path, stalls) {
				_, _ = w.Write([]byte(body))
				return
			}
			_, _ = w.Write([]byte(body[:3]))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		_, _, err := Client{}.Pull(t.Context(), server.Listener.Addr().String()+"/a:1", 1<<20)
		if server.Close(); err == nil || !strings.Contains(err.Error(), "carried nothing for 300ms") {
			t.Errorf("a stall in %s gives %v", stalls, err)
		}
	}
}
