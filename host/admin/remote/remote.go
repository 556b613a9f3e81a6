// Package remote is the command line's client of the admin API.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/sink"
)

// ErrNoAnswer is in the chain of the error when nothing listens at the address.
var ErrNoAnswer = errors.New("no answer from sinkhost")

// Client talks to one host.
type Client struct {
	// Address is the admin API's HOST:PORT, or its URL.
	Address string
	// Token and Tenant may be empty.
	Token, Tenant string
	// TLS, if set, makes https the default.
	TLS *tls.Config
}

func (c Client) url(path string) (string, error) {
	base := strings.TrimSuffix(c.Address, "/")
	if !strings.Contains(base, "://") {
		if base = "http://" + base; c.TLS != nil {
			base = "https" + base[len("http"):]
		}
	}
	parsed, err := url.Parse(base + path)
	if err != nil {
		return "", fmt.Errorf("--admin %q is not HOST:PORT or a URL", c.Address)
	}
	if query := parsed.Query(); c.Tenant != "" {
		query.Set("tenant", c.Tenant)
		parsed.RawQuery = query.Encode()
	}
	return parsed.String(), nil
}

func (c Client) do(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	address, err := c.url(path)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", "application/json"); path == "/v1/plugins" && len(body) > 0 {
		request.Header.Set("Content-Type", "application/wasm")
		request.Header.Set("Expect", "100-continue") // so that a refusal is heard, and not a broken pipe
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.Token))
	}
	// No proxy from the environment: orders carry secrets.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: c.TLS, ExpectContinueTimeout: 10 * time.Second}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, fmt.Errorf("%w at %s (%w); name a running one with --admin, or a stopped one's journal with --data or --state", ErrNoAnswer, c.Address, failure.Err)
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("%w; name the host's certificate authority with --ca", err)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from sinkhost at %s: %w", c.Address, failure.Err)
	}
	return response, err
}

// refusal reads the body of an error.
func refusal(response *http.Response) (outcome admin.Outcome, err error) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	switch err := json.Unmarshal(body, &outcome); {
	case bytes.Contains(body, []byte("HTTP request to an HTTPS server")):
		return outcome, errors.New("the admin API serves TLS; write --admin https://HOST:PORT, or give --ca")
	case err != nil || outcome.Error == "":
		return outcome, fmt.Errorf("the admin API answered %s", response.Status)
	case response.StatusCode == http.StatusUnauthorized:
		return outcome, fmt.Errorf("%s; this command takes SINKHOST_TOKEN or --token, or --cert and --key", outcome.Error)
	}
	return outcome, errors.New(outcome.Error)
}

// Copy writes the answer of a GET to w.
func (c Client) Copy(ctx context.Context, path string, w io.Writer) error {
	response, err := c.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		_, err = refusal(response)
		return err
	}
	_, err = io.Copy(w, response.Body)
	return err
}

// Get decodes the answer of a GET.
func (c Client) Get(ctx context.Context, path string, answer any) error {
	var body bytes.Buffer
	if err := c.Copy(ctx, path, &body); err != nil {
		return err
	}
	return json.Unmarshal(body.Bytes(), answer)
}

// Order posts an order.
func (c Client) Order(ctx context.Context, path string, order admin.Order) (outcome admin.Outcome, err error) {
	body, err := json.Marshal(order)
	if err != nil {
		return outcome, err
	}
	response, err := c.do(ctx, http.MethodPost, path, body)
	if err != nil {
		return outcome, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusal(response)
	}
	return outcome, json.NewDecoder(response.Body).Decode(&outcome)
}

// ChangePlugins sends an order under /v1/plugins.
func (c Client) ChangePlugins(ctx context.Context, method, path string, body []byte) (changed admin.Plugins, err error) {
	err = c.change(ctx, method, "/v1/plugins"+path, body, &changed)
	return changed, err
}

// ChangePipeline posts a definition or an order's arguments under /v1/pipelines.
func (c Client) ChangePipeline(ctx context.Context, path string, value any) (changed pipeline.Details, err error) {
	body, err := json.Marshal(value)
	if err == nil {
		err = c.change(ctx, http.MethodPost, "/v1/pipelines"+path, body, &changed)
	}
	return changed, err
}

func (c Client) change(ctx context.Context, method, path string, body []byte, answer any) error {
	response, err := c.do(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		_, err = refusal(response)
		return err
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

// Find returns the path of the one sink that a user means by NAME, DATABASE.NAME, either with #ID,
// an id alone, or a timeline id.
func (c Client) Find(ctx context.Context, name string) (path string, err error) {
	var all admin.Timelines
	if err := c.Get(ctx, "/v1/timelines", &all); err != nil {
		return "", err
	}
	var labels []string
	for _, s := range all.Sinks {
		if s.Timeline == name || !s.Feed && answersTo(s, name) {
			path, labels = "/v1/timelines/"+s.Timeline, append(labels, sink.Label(s.Identity)+" of tenant "+s.Tenant)
		}
	}
	switch len(labels) {
	case 0:
		return "", fmt.Errorf("the journal has no sink %q; `sinkhost sink list` shows the ones it has", name)
	case 1:
		return path, nil
	}
	return "", fmt.Errorf("%q could be any of %s; add its #ID, or --tenant", name, strings.Join(labels, ", "))
}

func answersTo(s journal.Sink, name string) bool {
	id := strconv.FormatUint(uint64(s.ID), 10)
	bare := strings.TrimSuffix(name, "#"+id)
	return name == id || name == "#"+id || name != "" && (bare == s.Name || bare == s.Database+"."+s.Name || ownedBy(s, name))
}

func ownedBy(s journal.Sink, pipeline string) bool {
	owner, owned := outlet.Owner(s.Identity)
	return owned && owner == pipeline
}
