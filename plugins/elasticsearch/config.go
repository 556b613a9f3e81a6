package main

import (
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
	"github.com/sinkhost/sinkhost/sdk"
)

// mostRequests is how many connections the HTTP client keeps open. RisingWave's default is 1,024.
const mostRequests = 16

// config holds the properties that connector.yaml describes.
type config struct {
	URL      string `prop:"url"`
	Username string `prop:"username"`
	Password string `prop:"password"`
	APIKey   string `prop:"api_key"`

	Index           string `prop:"index"`
	IndexColumn     string `prop:"index_column"`
	IndexPattern    string `prop:"index_pattern"`
	RoutingColumn   string `prop:"routing_column"`
	FindMoved       bool   `prop:"find_moved"`
	Delimiter       string `prop:"delimiter"`
	KeepOtherFields bool   `prop:"keep_other_fields"`

	MaxActions      int           `prop:"batch_num_messages"`
	MaxKiB          int           `prop:"batch_size_kb"`
	Concurrency     int           `prop:"concurrent_requests"`
	RetryOnConflict int           `prop:"retry_on_conflict"`
	Retries         int           `prop:"retry.max"`
	RetryInterval   time.Duration `prop:"retry.interval"`
	Timeout         time.Duration `prop:"request_timeout"`

	tls   abi.TLS
	style jsonstyle.Config
}

func readConfig(sink *sdk.Sink) (*config, error) {
	c, tls := &config{}, tlsprops.Config{}
	for _, part := range []any{c, &tls, &c.style} {
		if err := sink.Decode(part); err != nil {
			return nil, err
		}
	}
	c.Concurrency = min(c.Concurrency, mostRequests)
	address, err := url.Parse(c.URL)
	problem := ""
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || strings.ContainsAny(c.URL, ",?#"):
		problem = `property "url" must be one http:// or https:// URL without a query`
	case address.User != nil:
		problem = `property "url" cannot hold a login; use "username" and "password"`
	case (c.Username == "") != (c.Password == ""):
		problem = `properties "username" and "password" go together`
	case strings.Contains(c.Username, ":"):
		problem = `property "username" cannot have a colon`
	case c.APIKey != "" && c.Username != "":
		problem = `give either "api_key" or "username" and "password"`
	case strings.ContainsFunc(c.APIKey, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == ':' }):
		problem = `property "api_key" must be the key's encoded form, which is base64`
	case (c.Index == "") == (c.IndexColumn == ""):
		problem = `give one of the properties "index" and "index_column"`
	case c.Index != "" && checkIndexName(c.Index) != nil:
		problem = `property "index": ` + checkIndexName(c.Index).Error()
	case c.IndexPattern != "" && c.IndexColumn == "":
		problem = `property "index_pattern" goes with "index_column"`
	case c.IndexPattern != "" && (c.indexPrefix() == c.IndexPattern || checkIndexName(c.indexPrefix()) != nil || c.IndexPattern[0] == '.'):
		problem = `property "index_pattern" must be the start of an index's name and one *, such as orders-*`
	default:
		c.URL = strings.TrimRight(address.String(), "/")
		c.tls, err = tls.TLS(address.Scheme == "https", `an https:// "url"`)
		return c, err
	}
	return nil, abi.Errorf(abi.InvalidConfig, "%s", problem)
}

func (c *config) indexPrefix() string { return strings.TrimSuffix(c.IndexPattern, "*") }
