package main

import (
	"net"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
	"github.com/sinkhost/sinkhost/sdk"
)

// config holds the properties that connector.yaml describes.
type config struct {
	URL           string `prop:"cassandra.url"`
	Datacenter    string `prop:"cassandra.datacenter"`
	Keyspace      string `prop:"cassandra.keyspace"`
	Table         string `prop:"cassandra.table"`
	Username      string `prop:"cassandra.username"`
	Password      string `prop:"cassandra.password"`
	Secure        bool   `prop:"cassandra.ssl"`
	DiscoverPeers bool   `prop:"cassandra.discover_peers"`
	tlsprops.Config

	Consistency   string        `prop:"cassandra.consistency"`
	MaxBatchRows  int           `prop:"cassandra.max_batch_rows"`
	MaxBatchSize  int           `prop:"cassandra.max_batch_size"`
	MaxRowSize    int           `prop:"cassandra.max_row_size"`
	Concurrency   int           `prop:"cassandra.concurrent_requests"`
	TimeoutMillis int           `prop:"cassandra.request_timeout_ms"`
	MaxClockSkew  time.Duration `prop:"cassandra.max_clock_skew"`

	options session.Options
}

func readConfig(sink *sdk.Sink) (*config, error) {
	c := &config{}
	if err := sink.Decode(c); err != nil {
		return nil, err
	}
	if (c.Username == "") != (c.Password == "") {
		return nil, abi.Errorf(abi.InvalidConfig, `properties "cassandra.username" and "cassandra.password" go together`)
	}
	tls, err := c.TLS(c.Secure, "cassandra.ssl = true")
	if err != nil {
		return nil, err
	}
	c.options = session.Options{Datacenter: c.Datacenter, DiscoverPeers: c.DiscoverPeers, Username: c.Username, Password: c.Password,
		Timeout: time.Duration(c.TimeoutMillis) * time.Millisecond}
	if c.Secure {
		c.options.TLS = &tls
	}
	if c.options.Consistency, err = gocql.ParseConsistencyWrapper(c.Consistency); err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, `property "cassandra.consistency": %w`, err)
	}
	for item := range strings.SplitSeq(c.URL, ",") {
		address, ok := withPort(strings.TrimSpace(item))
		if !ok {
			return nil, abi.Errorf(abi.InvalidConfig, `property "cassandra.url" must be HOST:PORT, or several separated by commas`)
		}
		c.options.Contacts = append(c.options.Contacts, address)
	}
	return c, nil
}

func withPort(address string) (string, bool) {
	if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
		address += ":9042"
	}
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 32) // 0 unless it is one
	return address, err == nil && host != "" && !strings.ContainsAny(host, "/@ ") && number > 0 && number < 1<<16
}
