package main

import (
	"cmp"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/nodes"
)

// config holds the properties of connector.yaml that say how to reach Redis. shape.Config has the others.
type config struct {
	tlsprops.Config
	URL          string        `prop:"redis.url"`
	User         string        `prop:"username"`
	Password     string        `prop:"password"`
	Timeout      time.Duration `prop:"timeout"`
	Retries      int           `prop:"retry.max"`
	WaitReplicas int           `prop:"wait.replicas"`
	WaitTimeout  time.Duration `prop:"wait.timeout"`
}

func (c *config) options() (nodes.Options, error) {
	o := nodes.Options{Timeout: c.Timeout, Backoff: retry.Backoff{Left: c.Retries, Next: 50 * time.Millisecond}}
	if c.WaitReplicas > 0 {
		o.WaitReplicas, o.WaitTimeout = c.WaitReplicas, c.WaitTimeout
	}
	addresses, a, cluster, err := parseURLs(c.URL)
	if err != nil {
		return o, abi.Errorf(abi.InvalidConfig, `property "redis.url": %w`, err)
	}
	o.Addresses, o.Cluster, o.Database, o.User, o.Password = addresses, cluster, a.database, cmp.Or(c.User, a.user), cmp.Or(c.Password, a.password)
	switch {
	case a.user != "" && a.user != o.User || a.password != "" && a.password != o.Password:
		return o, abi.Errorf(abi.InvalidConfig, `property "redis.url" has another user or password than the properties "username" and "password"`)
	case o.User != "" && o.Password == "": // with which the client would stay the default user
		return o, abi.Errorf(abi.InvalidConfig, "a user needs a password; give any for one that has nopass")
	case a.insecure && c.CA != "":
		return o, abi.Errorf(abi.InvalidConfig, `#insecure in "redis.url" would leave "ssl.root.cert" unused; remove one of them`)
	}
	tls, err := c.TLS(a.tls, "start redis.url with rediss://")
	if a.insecure {
		tls.Verify = abi.VerifyNone
	}
	if a.tls {
		o.TLS = &tls
	}
	return o, err
}
