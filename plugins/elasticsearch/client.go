package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

const (
	largestReply      = 64 << 20
	longestRetryAfter = time.Minute
)

// client speaks the part of the REST API that Elasticsearch and OpenSearch have in common.
type client struct {
	http               *http.Client
	url, authorization string
}

func newClient(c *config) *client {
	cl := &client{http: httpclient.New(c.tls), url: c.URL}
	cl.http.Timeout = c.Timeout
	if c.APIKey != "" {
		cl.authorization = "ApiKey " + c.APIKey
	} else if c.Username != "" {
		cl.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
	}
	return cl
}

// cause is how the server explains a failure.
type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	Index    string `json:"index"`
	CausedBy *cause `json:"caused_by"`
}

// refusal is a status other than 2xx, of a request or of one action in it.
type refusal struct {
	status int
	// cause is empty if the answer is not the server's own. Such a body could echo the login, so it is not shown.
	cause
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the server answered %d %s", r.status, http.StatusText(r.status))
	for c := &r.cause; c != nil && c.Type != ""; c = c.CausedBy {
		text += ": " + c.Type + ": " + c.Reason
	}
	return text
}

// kind never blames the data, which only the caller can know.
func (r *refusal) kind() abi.ErrorKind {
	switch kind := httpclient.Kind(r.status); {
	case r.status == http.StatusUnauthorized:
		return abi.InvalidConfig
	case r.status == http.StatusConflict:
		return abi.Retryable
	case kind == abi.BadData:
		return abi.TargetMismatch
	default:
		return kind
	}
}

func (r *refusal) missingIndex() bool { return r.Type == "index_not_found_exception" }

// refusalIn returns the refusal that an error wraps, or one with status 0.
func refusalIn(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return &refusal{}
}

// send returns the body of a 2xx reply. The error for any other wraps a refusal.
func (c *client) send(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Inflating a reply in the sandbox would cost more than it saves.
	request.Header = http.Header{"Content-Type": {contentType}, "Accept": {"application/json"}, "Accept-Encoding": {"identity"}}
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.broken(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, largestReply))
	if response.StatusCode/100 == 2 {
		if err != nil {
			return nil, c.broken(err)
		}
		return reply, nil
	}
	var explained struct{ Error cause }
	_ = json.Unmarshal(reply, &explained) // the status stands without it
	r := &refusal{status: response.StatusCode, cause: explained.Error,
		retryAfter: min(retry.After(response.Header.Get("Retry-After"), response.Header.Get("Date")), longestRetryAfter)}
	if r.status == http.StatusUnauthorized {
		return nil, abi.Errorf(r.kind(), `%w; check "username" and "password", or "api_key"`, r)
	}
	return nil, abi.Errorf(r.kind(), "%w", r)
}

// broken explains a request without a whole reply.
func (c *client) broken(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, dialing := errors.AsType[*abi.Error](err); dialing {
		return err
	}
	return abi.Errorf(abi.OutcomeUnknown, "no reply from %s: %w", c.url, err)
}

// call sends JSON, or nothing if the body is nil, and decodes the reply.
func (c *client) call(ctx context.Context, method, path string, body, reply any) (err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	if text, err = c.send(ctx, method, path, "application/json", text); err != nil {
		return err
	} else if json.Unmarshal(text, reply) != nil {
		return c.stranger()
	}
	return nil
}

func (c *client) stranger() error {
	return abi.Errorf(abi.TargetMismatch, `%s does not answer as Elasticsearch or OpenSearch does; check "url"`, c.url)
}

// indexPath returns the path of indices whose names have passed checkIndexName, or of a pattern.
func indexPath(names ...string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.QueryEscape(name) // unlike PathEscape it escapes +, which some servers read as a space
	}
	return "/" + strings.Join(escaped, ",")
}
