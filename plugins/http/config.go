package main

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
)

type (
	jsonConfig = jsonstyle.Config
	tlsConfig  = tlsprops.Config
)

type config struct {
	jsonConfig
	tlsConfig
	URL               string            `prop:"url"`
	Body              string            `prop:"body"`
	ContentType       string            `prop:"content_type"`
	BatchSize         int               `prop:"batch_size"`
	BatchBytes        int               `prop:"batch_bytes"`
	OpField           string            `prop:"op_field"`
	Changelog         bool              `prop:"changelog"`
	Compression       string            `prop:"compression"`
	Concurrency       int               `prop:"concurrent_requests"`
	Timeout           time.Duration     `prop:"timeout"`
	Retries           int               `prop:"retry.max"`
	RetryInterval     time.Duration     `prop:"retry.interval"`
	MaxWait           time.Duration     `prop:"retry.max_wait"`
	IdempotencyHeader string            `prop:"idempotency.header"`
	Headers           map[string]string `prop:"header.*"`
	User              string            `prop:"username"`
	Password          string            `prop:"password"`
	TokenURL          string            `prop:"oauth2.token_url"`
	ClientID          string            `prop:"oauth2.client_id"`
	ClientSecret      string            `prop:"oauth2.client_secret"`
	Scope             string            `prop:"oauth2.scope"`
	TokenParameters   map[string]string `prop:"oauth2.param.*"`
	Secret            string            `prop:"hmac.secret"`
	Scheme            string            `prop:"hmac.scheme"`
	SignatureHeader   string            `prop:"hmac.header"`
}

func invalid(format string, args ...any) error { return abi.Errorf(abi.InvalidConfig, format, args...) }

// errNoURL leaves the text out, since it may hold a token.
var errNoURL = errors.New("it is not an http or https URL with a host")

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.RawQuery, " ") {
		return nil, errNoURL
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errNoURL
	}
	return u, nil
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9a-zA-Z]+$")

func isHeaderValue(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// header returns what every request has.
func (c *config) header(contentType string) (http.Header, error) {
	if !isHeaderValue(contentType) {
		return nil, invalid(`property "content_type" holds a control character`)
	}
	header := http.Header{"Content-Type": {contentType}, "User-Agent": {"sinkhost"}}
	if c.Compression == "gzip" {
		header.Set("Content-Encoding", "gzip")
	}
	own := []string{"Content-Length", "Content-Encoding", "Transfer-Encoding", "Connection", "Upgrade", "Expect"}
	for _, name := range slices.Concat([]string{c.IdempotencyHeader}, c.signatureHeaders()) {
		if name != "" && (!headerName.MatchString(name) || header.Get(name) != "" || slices.Contains(own, http.CanonicalHeaderKey(name))) {
			return nil, invalid(`%.100q cannot be the header of an idempotency key or a signature`, name)
		}
		own = append(own, http.CanonicalHeaderKey(name))
	}
	if c.User+c.Password+c.TokenURL != "" {
		own = append(own, "Authorization")
	}
	for name, value := range c.Headers {
		switch {
		case !headerName.MatchString(name) || !isHeaderValue(value):
			return nil, invalid("property %.100q is no header's name, or its value holds a control character", "header."+name)
		case slices.Contains(own, http.CanonicalHeaderKey(name)):
			return nil, invalid("property %q: the connector sets that header itself", "header."+name)
		}
		header.Set(name, value)
	}
	if c.User+c.Password != "" {
		if c.TokenURL != "" || strings.Contains(c.User, ":") {
			return nil, invalid(`property "username" cannot hold a colon, nor go together with OAuth 2`)
		}
		(&http.Request{Header: header}).SetBasicAuth(c.User, c.Password)
	}
	return header, nil
}
