// Package remote is the command line's client of the admin API.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
)

// Client talks to one host.
type Client struct {
	// Address is the admin API's HOST:PORT.
	Address string
}

func (c Client) do(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+strings.TrimPrefix(c.Address, "http://")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// No proxy from the environment: orders carry secrets.
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from sinkhost at %s (%w); name a running one with --admin, or a stopped one's journal with --data or --state", c.Address, failure.Err)
	}
	return response, err
}

// refusal reads the body of an error.
func refusal(response *http.Response) (outcome admin.Outcome, err error) {
	if json.NewDecoder(response.Body).Decode(&outcome) != nil || outcome.Error == "" {
		return outcome, fmt.Errorf("the admin API answered %s", response.Status)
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
			path, labels = "/v1/timelines/"+s.Timeline, append(labels, sink.Label(s.Identity))
		}
	}
	switch len(labels) {
	case 0:
		return "", fmt.Errorf("the journal has no sink %q; `sinkhost sink list` shows the ones it has", name)
	case 1:
		return path, nil
	}
	return "", fmt.Errorf("%q could be any of %s", name, strings.Join(labels, ", "))
}

func answersTo(s journal.Sink, name string) bool {
	id := strconv.FormatUint(uint64(s.ID), 10)
	bare := strings.TrimSuffix(name, "#"+id)
	return name == id || name == "#"+id || name != "" && (bare == s.Name || bare == s.Database+"."+s.Name)
}
