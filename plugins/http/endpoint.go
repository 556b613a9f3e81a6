package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/sdk"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// request is rows on their way. The endpoint fills in a URL or a key that it lacks.
type request struct {
	body []byte
	url  *url.URL
	key  string
}

// endpoint sends a request until it is answered for good. It is safe for concurrent use.
type endpoint struct {
	*config
	url    *url.URL // nil if the rows have theirs
	tls    abi.TLS
	client *http.Client
	header http.Header
	signer *signer      // nil without a secret
	tokens *tokenSource // nil without OAuth 2

	// Keys are this writer's own. One made of the rows would pass equal rows off as a repeat, and one made
	// of the epoch would do so with the other rows that a client may send in its place.
	keyPrefix string
	requests  atomic.Uint64
}

func newEndpoint(c *config, s *shape) (e *endpoint, err error) {
	e = &endpoint{config: c, keyPrefix: rand.Text() + "-"}
	if (c.URL == "") == (s.url < 0) {
		return nil, invalid(`a sink needs either the property "url" or, beside a column "payload", a column "url"`)
	}
	if c.URL != "" {
		if e.url, err = parseURL(c.URL); err != nil {
			return nil, invalid(`property "url": %w`, err)
		}
	}
	secure := e.url == nil || e.url.Scheme == "https" || strings.HasPrefix(strings.ToLower(c.TokenURL), "https:")
	if e.tls, err = c.TLS(secure, "use an https URL"); err != nil {
		return nil, err
	}
	e.client = httpclient.New(e.tls)
	if e.header, err = c.header(cmp.Or(c.ContentType, s.contentType)); err != nil {
		return nil, err
	}
	if e.signer, err = newSigner(c); err != nil {
		return nil, err
	}
	e.tokens, err = newTokenSource(c, e.client)
	return e, err
}

// reach connects, and gets a token.
func (e *endpoint) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	if e.tokens != nil {
		if _, err := e.tokens.get(ctx); err != nil {
			return err
		}
	}
	if e.url == nil {
		return nil
	}
	dialer, port := sdk.Dialer{}, "80"
	if e.url.Scheme == "https" {
		dialer.TLS, port = &e.tls, "443"
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(e.url.Hostname(), cmp.Or(e.url.Port(), port)))
	if err != nil {
		return err
	}
	return conn.Close()
}

// post returns nil only for a 2xx to this very request. When ctx ends it waits no longer, but lets an
// attempt finish: cut short, that could still land after rows that the next writer sends.
func (e *endpoint) post(ctx context.Context, r request) (err error) {
	r.url, r.key = cmp.Or(r.url, e.url), cmp.Or(r.key, e.keyPrefix+strconv.FormatUint(e.requests.Add(1), 10))
	if e.Compression == "gzip" {
		if r.body, err = sdk.Compress(nil, abi.Gzip, r.body); err != nil {
			return err
		}
	}
	backoff := retry.Backoff{Left: e.Retries, Next: e.RetryInterval}
	for unsure, renewed := false, false; ; {
		if err = e.attempt(context.WithoutCancel(ctx), r); err == nil {
			return nil
		}
		refused, _ := errors.AsType[*refusal](err)
		refused, kind := cmp.Or(refused, &refusal{}), abi.KindOf(err)
		unsure = unsure || kind == abi.OutcomeUnknown
		switch {
		case refused.status == http.StatusUnauthorized && kind == abi.TargetMismatch && e.tokens != nil && !renewed:
			renewed = true
			continue
		case refused.status == http.StatusConflict && unsure: // an earlier attempt with this key is still being served
		case kind != abi.Retryable && kind != abi.OutcomeUnknown:
			return err
		}
		if refused.retryAfter > e.MaxWait {
			return abi.Errorf(abi.Exhausted, "%w; it asks for a pause of %s, which is more than retry.max_wait", err, refused.retryAfter)
		}
		if !backoff.Wait(ctx, refused.retryAfter) {
			return abi.Errorf(abi.OutcomeUnknown, "%w", err) // since earlier requests of the batch have arrived
		}
	}
}

func (e *endpoint) attempt(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	header, authorization, err := e.headerOf(ctx, r)
	if err != nil {
		return err
	}
	out := &http.Request{Method: http.MethodPost, URL: r.url, Host: header.Get("Host"), Header: header, ContentLength: int64(len(r.body)), Body: http.NoBody}
	if len(r.body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(r.body))
	}
	response, err := e.client.Do(out.WithContext(ctx))
	if err != nil {
		return unanswered(r.url.Host, abi.OutcomeUnknown, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized && e.tokens != nil {
		e.tokens.discard(authorization)
	}
	return verdict(r.url, authorization, response)
}

func (e *endpoint) headerOf(ctx context.Context, r request) (header http.Header, authorization string, err error) {
	header = maps.Clone(e.header)
	if e.IdempotencyHeader != "" {
		header.Set(e.IdempotencyHeader, r.key)
	}
	if e.tokens != nil {
		if authorization, err = e.tokens.get(ctx); err != nil {
			return nil, "", err
		}
		header.Set("Authorization", authorization)
	}
	if e.signer != nil {
		err = e.signer.sign(header, r, time.Now())
	}
	return header, authorization, err
}
