package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// Client reaches any bucket of one server, and several goroutines may use it. It tries a request again
// after a passing failure. Its errors have an abi kind, but for fs.ErrNotExist and fs.ErrExist.
type Client struct {
	config        Config
	endpoint, sts *url.URL
	pathStyle     bool
	http          *http.Client
	signer        *sigv4.Signer
	backoff       retry.Backoff
	// stall is how long a request may go without a byte sent or received.
	stall time.Duration
	// spare holds the buffers of writers that have ended.
	spare chan []byte

	roleMu  sync.Mutex
	role    credentials.Credentials
	renewAt time.Time
}

// New checks the config, and makes no request.
func New(config Config) (c *Client, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	c = &Client{
		config: config, pathStyle: config.Endpoint != "", http: httpclient.New(config.TLS), signer: newSigner(),
		backoff: retry.Backoff{Left: 5, Next: 100 * time.Millisecond}, stall: time.Minute, spare: make(chan []byte, 4),
	}
	if config.PathStyle != nil {
		c.pathStyle = *config.PathStyle
	}
	if c.endpoint, err = config.endpoint("s3.endpoint", config.Endpoint, "s3"); err != nil {
		return nil, err
	}
	if c.sts, err = config.stsEndpoint(); err != nil {
		return nil, err
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// Object names an object, or for a listing the start of keys.
type Object struct{ Bucket, Key string }

func (o Object) String() string { return "s3://" + o.Bucket + "/" + o.Key }

func (c *Client) url(o Object, query url.Values) *url.URL {
	u := *c.endpoint
	_, err := netip.ParseAddr(u.Hostname())
	// No certificate covers a bucket with a dot, and neither capitals nor an IP address make a host name.
	if c.pathStyle || err == nil || strings.ContainsAny(o.Bucket, "._") || o.Bucket != strings.ToLower(o.Bucket) {
		u.Path += "/" + o.Bucket
	} else {
		u.Host = o.Bucket + "." + u.Host
	}
	u.Path += "/" + o.Key
	u.RawPath = escapePath(u.Path)
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return &u
}

// escapePath escapes all but unreserved characters, as the server does when it checks a signature.
func escapePath(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}

// request is one operation, which must be safe to repeat.
type request struct {
	// doing starts an error, as in "reading s3://…".
	doing  string
	method string
	url    *url.URL
	header http.Header
	body   []byte
	read   reader
	// slack is how much longer than usual the server may be silent.
	slack time.Duration
	// sts marks the request for the role's keys.
	sts bool

	// uncertain is set once an attempt may have taken effect without our knowing.
	uncertain bool
}

func (c *Client) request(verb, method string, o Object, query url.Values) *request {
	return &request{doing: verb + " " + o.String(), method: method, url: c.url(o, query), header: http.Header{}}
}

func (c *Client) do(ctx context.Context, r *request) error {
	for backoff := c.backoff; ; {
		keys, err := c.credentials(ctx, r)
		if err == nil {
			if err = c.attempt(ctx, r, keys); err == nil {
				return nil
			}
			kind, wait := judge(err)
			r.uncertain = r.uncertain || kind == abi.OutcomeUnknown
			if (kind == abi.Retryable || kind == abi.OutcomeUnknown) && backoff.Wait(ctx, wait) {
				continue
			}
			err = abi.Errorf(kind, "%w", err)
		}
		kind := abi.KindOf(err)
		if passing := kind == abi.Retryable || kind == abi.OutcomeUnknown; passing && r.uncertain && r.changes() {
			kind = abi.OutcomeUnknown
		} else if passing {
			kind = abi.Retryable
		}
		return abi.Errorf(kind, "%s: %w", r.doing, err)
	}
}

func (r *request) changes() bool {
	return r.method != http.MethodGet && r.method != http.MethodHead && !r.sts
}

// judge returns the kind of an attempt's failure, and the wait that the server asked for.
func judge(err error) (abi.ErrorKind, time.Duration) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.kind(), min(refused.wait, time.Minute)
	}
	if known, ok := errors.AsType[*abi.Error](err); ok {
		return known.Kind, 0
	}
	return abi.OutcomeUnknown, 0
}

// Each does a job for every item, a few at a time, and starts no more after the first error.
func Each[T any](items []T, job func(T) error) error {
	var running sync.WaitGroup
	var next atomic.Int64
	var first atomic.Pointer[error]
	for range min(len(items), 8) {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(items)) && first.Load() == nil; i = next.Add(1) - 1 {
				if err := job(items[i]); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	if running.Wait(); first.Load() != nil {
		return *first.Load()
	}
	return nil
}

func unexpected(format string, args ...any) error {
	return abi.Errorf(abi.TargetMismatch, "the answer is not that of an S3 server: %w", fmt.Errorf(format, args...))
}
