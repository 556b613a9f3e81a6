package tenant

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/internal/filestamp"
)

// maxFile is the largest configuration, secret or certificate file.
const maxFile = 4 << 20

var (
	tenantPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	secretPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
	hashPattern   = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// config is the configuration file, with all the files that it names.
type config struct {
	dir string
	// elsewhere is as in Config.
	elsewhere bool
	// files are those that were read for it, or could not be, and stamps says how they were just before.
	files  []string
	stamps []filestamp.Stamp

	certificate *tls.Certificate
	clientCAs   *x509.CertPool
	adminHosts  []string
	// These say whose each token's hash and each certificate is. The operator's name is empty.
	tokens, certificates map[string]string
	ceiling, defaults    quotas
	tenants              map[string]*spec
	// keys is the rule of the file's own trust_keys.
	keys *trust.Rule
}

// spec is one tenant's part.
type spec struct {
	listen    string
	net, dirs []string
	quotas    quotas
	secrets   map[string]secret
	keys      *trust.Rule
}

type quotas map[quota.Kind]int64

type secret struct {
	value     string
	addresses []string
	binding   *grant.Binding // nil without addresses
}

func newConfig() *config {
	return &config{tokens: map[string]string{}, certificates: map[string]string{}, tenants: map[string]*spec{}}
}

// loadConfig returns a config even with an error, for its list of files.
func loadConfig(path string, elsewhere bool) (*config, error) {
	c := newConfig()
	c.dir, c.elsewhere = filepath.Dir(path), elsewhere
	text, err := c.read(path)
	if err == nil {
		err = c.parse(text)
	}
	return c, err
}

func (c *config) read(path string) ([]byte, error) {
	c.files, c.stamps = append(c.files, path), append(c.stamps, filestamp.Of(path))
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFile>>20)
	}
	return io.ReadAll(io.LimitReader(file, maxFile))
}

// path reads a path, which counts from the configuration file.
func (c *config) path(n node) string {
	if path := n.text(); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir, n.Value)
}

func (c *config) file(n node) []byte {
	text, err := c.read(c.path(n))
	if !c.elsewhere {
		n.check(err)
	}
	return text
}

func (c *config) parse(text []byte) (err error) {
	document, err := parseYAML(text)
	if document == nil || document.Content[0].Tag == "!!null" { // a failed export must not open the host to all
		return cmp.Or(err, errors.New("the file has no settings; a host without tenants needs none"))
	}
	root := node{err: &err}.child(document.Content[0], "")
	root.settings(settings{
		"tls": c.parseTLS,
		"admin_hosts": func(n node) {
			n.items(func(item node) { c.adminHosts = append(c.adminHosts, strings.ToLower(item.text())) })
		},
		"operator":   func(n node) { n.settings(c.credentials("")) },
		"trust_keys": func(n node) { c.keys = c.parseKeys(n) },
		"ceiling":    func(n node) { c.ceiling = parseQuotas(n) },
		"defaults":   func(n node) { c.defaults = parseQuotas(n) },
		"tenants": func(n node) {
			if n.entries(c.parseTenant); len(c.tenants) == 0 {
				n.fail("name a tenant, or leave this out to admit anyone")
			}
		},
	})
	for name := range c.certificates {
		switch {
		case err != nil:
		case c.certificate == nil:
			err = errors.New("client certificates need tls")
		case c.clientCAs == nil && !hashPattern.MatchString(name):
			err = fmt.Errorf("the client certificate %q needs tls.client_ca; or give its fingerprint, as sha256:HEX", name)
		}
	}
	return err
}

func (c *config) parseTLS(n node) {
	if c.elsewhere {
		c.certificate, c.clientCAs = &tls.Certificate{}, x509.NewCertPool()
		return
	}
	var certificate, key []byte
	n.settings(settings{
		"certificate": func(n node) { certificate = c.pemFile(n) },
		"key":         func(n node) { key = c.pemFile(n) },
		"client_ca": func(n node) {
			if c.clientCAs = x509.NewCertPool(); !c.clientCAs.AppendCertsFromPEM(c.pemFile(n)) {
				n.fail("the file holds no PEM certificate")
			}
		},
	})
	if certificate == nil || key == nil {
		n.fail("give the files of a certificate and a key")
	}
	pair, err := tls.X509KeyPair(certificate, key)
	n.check(err)
	c.certificate = &pair
}

func (c *config) pemFile(n node) []byte {
	if strings.Contains(n.Value, "-----BEGIN") {
		n.fail("give the path of a file, not its text")
		return nil
	}
	return c.file(n)
}

func (c *config) credentials(owner string) settings {
	claim := func(owners map[string]string, n node, credential string) {
		if other, taken := owners[credential]; taken && other != owner {
			n.fail("%s has this one too", describe(other))
		}
		owners[credential] = owner
	}
	return settings{
		"tokens": func(n node) {
			n.items(func(item node) {
				if !hashPattern.MatchString(item.text()) {
					item.fail("give a token's hash, which `sinkhost tenant token` prints, and never the token: sha256: and 64 hex digits in lower case")
				}
				claim(c.tokens, item, item.Value)
			})
		},
		"certificates": func(n node) {
			n.items(func(item node) {
				name := item.text()
				if digits, ok := strings.CutPrefix(name, "sha256:"); ok { // openssl prints AB:CD:…
					if name = "sha256:" + strings.ToLower(strings.ReplaceAll(digits, ":", "")); !hashPattern.MatchString(name) {
						item.fail("a fingerprint has 64 hex digits")
					}
				}
				claim(c.certificates, item, name)
			})
		},
	}
}

func describe(owner string) string {
	if owner == "" {
		return "the operator"
	}
	return fmt.Sprintf("tenant %q", owner)
}

func checkName(name string) error {
	if !tenantPattern.MatchString(name) {
		return fmt.Errorf("a tenant's name is up to 63 lower-case letters, digits, - and _, and %.80q is not", name)
	}
	return nil
}

func (c *config) parseTenant(name, n node) {
	name.check(checkName(name.Value))
	s := &spec{secrets: map[string]secret{}}
	c.tenants[name.Value] = s
	known := c.credentials(name.Value)
	known["listen"] = func(n node) {
		if _, _, err := net.SplitHostPort(n.text()); err != nil {
			n.fail("write HOST:PORT, such as 127.0.0.1:50061")
		}
		s.listen = n.Value
	}
	known["allow_net"] = func(n node) { n.items(func(item node) { s.net = append(s.net, item.text()) }) }
	known["allow_dir"] = func(n node) { n.items(func(item node) { s.dirs = append(s.dirs, c.path(item)) }) }
	known["trust_keys"] = func(n node) { s.keys = c.parseKeys(n) }
	known["quotas"] = func(n node) { s.quotas = parseQuotas(n) }
	known["secrets"] = func(n node) {
		n.entries(func(name, value node) { s.secrets[name.Value] = c.parseSecret(name, value) })
	}
	n.settings(known)
}

// parseKeys returns a rule also for an empty list, since taking the last key out must not admit every module.
func (c *config) parseKeys(n node) *trust.Rule {
	rule := &trust.Rule{}
	n.items(func(item node) {
		keys, err := trust.Load(item.text(), func(string) ([]byte, error) { return c.read(c.path(item)) })
		if rule.Keys = append(rule.Keys, keys...); !c.elsewhere {
			item.check(err)
		}
	})
	return rule
}

func parseQuotas(n node) quotas {
	found := quotas{}
	n.entries(func(name, value node) {
		kind, err := quota.Named(name.Value)
		name.check(err)
		found[kind], err = kind.Parse(value.text())
		value.check(err)
	})
	return found
}

func (c *config) parseSecret(name, n node) (s secret) {
	if !secretPattern.MatchString(name.Value) {
		name.fail("a secret's name is up to 128 letters, digits, dots, - and _")
	}
	sources := 0
	n.settings(settings{
		"value": func(n node) { s.value, sources = n.text(), sources+1 },
		"file": func(n node) {
			s.value, sources = strings.TrimPrefix(string(c.file(n)), "\uFEFF"), sources+1
			s.value = strings.TrimSuffix(strings.TrimSuffix(s.value, "\n"), "\r")
		},
		"env": func(n node) { s.value, sources = os.Getenv(n.text()), sources+1 },
		"addresses": func(n node) {
			n.items(func(item node) { s.addresses = append(s.addresses, item.text()) })
			var err error
			s.binding, err = grant.Bind(name.Value, s.addresses)
			n.check(err)
		},
	})
	switch {
	case sources != 1:
		n.fail("give one of value, file and env")
	case c.elsewhere:
	case s.value == "":
		n.fail("the secret is empty, or its variable is not set")
	case strings.ToValidUTF8(s.value, "") != s.value || strings.ContainsRune(s.value, 0):
		n.fail("the secret is not UTF-8 text")
	}
	return s
}

// limits returns base with the layers over it. What no layer sets is cut down to the ceiling.
func (c *config) limits(base quota.Limits, layers ...quotas) (quota.Limits, error) {
	ceiling := c.ceilingLimits()
	for k := range quota.Kinds {
		base[k] = min(base[k], ceiling[k])
		for _, layer := range layers {
			if n, set := layer[k]; set && n > ceiling[k] {
				return base, fmt.Errorf("%s of %s is above the ceiling of %s", k, k.Format(n), k.Format(ceiling[k]))
			} else if set {
				base[k] = n
			}
		}
	}
	return base, nil
}

func (c *config) ceilingLimits() quota.Limits {
	ceiling := quota.Ceiling()
	for k, n := range c.ceiling {
		ceiling[k] = n
	}
	return ceiling
}
