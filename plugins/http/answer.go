package main

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// refusal is an answer other than 2xx.
type refusal struct {
	status     int
	retryAfter time.Duration
	error
}

func (r *refusal) Unwrap() error { return r.error }

func refusalOf(response *http.Response, kind abi.ErrorKind, format string, args ...any) error {
	return &refusal{response.StatusCode, retry.After(response.Header.Get("Retry-After"), response.Header.Get("Date")), abi.Errorf(kind, format, args...)}
}

// unanswered names only the host, since the rest of a URL may hold a token.
func unanswered(host string, kind abi.ErrorKind, err error) error {
	if own, ok := errors.AsType[*abi.Error](err); ok { // from connecting, so nothing was sent
		return own
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return abi.Errorf(kind, "%s gave no answer: %w", host, err)
}

const (
	// maxQuoted is how much of an answer goes into an error.
	maxQuoted = 500
	// maxDrained is how much of an answer is read so that its connection can be used again.
	maxDrained = 1 << 20
)

func verdict(asked *url.URL, authorization string, response *http.Response) error {
	host, status := asked.Host, response.StatusCode
	if status/100 == 2 {
		if response.ContentLength != 0 {
			_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // the status has said all
		}
		return nil
	}
	if status/100 == 3 {
		to := "another place"
		if location, err := response.Location(); err == nil {
			to = location.Scheme + "://" + location.Host
		}
		return refusalOf(response, abi.TargetMismatch, "%s answered %s, which is no delivery; post straight to where it redirects, on %s", host, response.Status, to)
	}
	said, _ := io.ReadAll(io.LimitReader(response.Body, maxDrained)) // it only adds to the message
	return refusalOf(response, httpclient.Kind(status), "%s answered %s: %.*q", host, response.Status, maxQuoted, withoutEchoes(string(said), asked, authorization))
}

// minEcho is the length below which a part of a URL is too common to hide, and too short to be a secret.
const minEcho = 8

// withoutEchoes hides what the host does not know for a secret: the parts of a URL, and a token.
func withoutEchoes(said string, asked *url.URL, authorization string) string {
	parts := strings.FieldsFunc(asked.RequestURI(), func(r rune) bool { return strings.ContainsRune("/?&=", r) })
	for _, part := range append(parts, strings.Fields(authorization)...) {
		inPath, _ := url.PathUnescape(part)
		inQuery, _ := url.QueryUnescape(part)
		for _, spelling := range []string{part, inPath, inQuery} {
			if len(spelling) >= minEcho {
				said = strings.ReplaceAll(said, spelling, "…")
			}
		}
	}
	return said
}
