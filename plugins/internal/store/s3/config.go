// Package s3 is as much of an S3 client as the connectors need. It leaves hashing to the host, and takes
// credentials only from its Config. No request outlasts the method that makes it, since a guest's
// goroutines run only during a call.
package s3

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
)

// Config says how to reach a server.
type Config struct {
	// Endpoint is a URL or HOST[:PORT], which means https. The default is AWS in the region.
	Endpoint string
	// Region is us-east-1 by default.
	Region                             string
	AccessKey, SecretKey, SessionToken string
	// Role, if set, is assumed with those keys at STSEndpoint. Its default is Endpoint, unless that is AWS.
	Role, STSEndpoint string
	// PathStyle puts the bucket in the path instead of the host name. The default is true with an Endpoint.
	PathStyle *bool
	TLS       abi.TLS
}

// Properties is embedded in a connector's config. Its manifest declares those that it offers.
type Properties struct {
	Endpoint     string `prop:"s3.endpoint"`
	Region       string `prop:"s3.region"`
	AccessKey    string `prop:"s3.access.key"`
	SecretKey    string `prop:"s3.secret.key"`
	SessionToken string `prop:"s3.session.token"`
	Role         string `prop:"s3.assume_role"`
	STSEndpoint  string `prop:"s3.sts.endpoint"`
	PathStyle    string `prop:"s3.path.style.access"`
	tlsprops.Config
}

// S3 refuses certificates that a plain endpoint would leave unused.
func (p Properties) S3() (Config, error) {
	tls, err := p.TLS(!strings.HasPrefix(strings.ToLower(p.Endpoint), "http://"), "start the S3 endpoint with https://")
	c := Config{
		Endpoint: p.Endpoint, Region: p.Region, AccessKey: p.AccessKey, SecretKey: p.SecretKey, SessionToken: p.SessionToken,
		Role: p.Role, STSEndpoint: p.STSEndpoint, TLS: tls,
	}
	if p.PathStyle != "" {
		c.PathStyle = new(p.PathStyle == "true")
	}
	return c, err
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

// CheckBucket refuses a name that would change the meaning of a URL. It allows what old buckets may have.
func CheckBucket(name string) error {
	if name == "" || len(name) > 255 || name[0] == '.' || strings.Trim(name, nameCharacters+".") != "" {
		// What precedes an @ may be a secret.
		return abi.Errorf(abi.InvalidConfig, "%.80q is not the name of a bucket, which has only letters, digits, dots and hyphens", name[strings.LastIndexByte(name, '@')+1:])
	}
	return nil
}

func (c Config) check() error {
	switch {
	case c.AccessKey == "" || c.SecretKey == "":
		return abi.Errorf(abi.InvalidConfig, `S3 needs the properties "s3.access.key" and "s3.secret.key"; credentials are not taken from the environment`)
	case strings.ContainsFunc(c.AccessKey+c.SessionToken, func(r rune) bool { return r <= ' ' || r == 0x7f }):
		return abi.Errorf(abi.InvalidConfig, "the S3 access key or session token holds a space or a control character")
	case strings.Trim(c.Region, nameCharacters) != "":
		return abi.Errorf(abi.InvalidConfig, `property "s3.region": %.40q is not the name of a region, such as eu-west-1`, c.Region)
	}
	return nil
}

func (c Config) region() string { return cmp.Or(c.Region, "us-east-1") }

// endpoint reads a property's value, or without one returns that of a service of AWS.
func (c Config) endpoint(property, text, service string) (*url.URL, error) {
	if text == "" {
		if text = service + "." + c.region() + ".amazonaws.com"; strings.HasPrefix(c.Region, "cn-") {
			text += ".cn"
		}
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, abi.Errorf(abi.InvalidConfig, "property %q must be a URL such as https://HOST:PORT, without a user or a query", property)
	}
	// A proxy that drops the usual port from the Host header would break the signature.
	u.Host = strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}, nil
}

func (c Config) stsEndpoint() (*url.URL, error) {
	if c.STSEndpoint == "" && !strings.Contains(c.Endpoint, ".amazonaws.com") {
		c.STSEndpoint = c.Endpoint
	}
	return c.endpoint("s3.sts.endpoint", c.STSEndpoint, "sts")
}
