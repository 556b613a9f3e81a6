package tenant

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/trust"
)

// Config is what the command line adds to the file.
type Config struct {
	// File may be empty.
	File string
	// Grants holds what no tenant is given, and in Net and Dirs what the default one is.
	Grants grant.Config
	// InstanceMemory and CallTime are the defaults of those quotas.
	InstanceMemory int64
	CallTime       time.Duration
	// AllowUnauthenticated lets a tenant's listener be beyond loopback.
	AllowUnauthenticated bool
	// TrustKeys are keys, or files of them, beside those of the file's trust_keys.
	TrustKeys []string
	// Visitor, if set, is the hash of one more token of the operator's.
	Visitor string
	// Stored measures what the journal holds for a tenant.
	Stored func(ctx context.Context, tenant string) (int64, error)
	Audit  *audit.Log
	Log    *slog.Logger
	// GuestLog, if set, takes what connectors say in place of Log.
	GuestLog *slog.Logger

	// elsewhere says that this is not the host, and so may lack the host's secrets.
	elsewhere bool
}

// Directory is the tenants of a host. It is safe for concurrent use.
type Directory struct {
	options Config
	ceiling *quota.Account
	// doors belongs to whoever applies a configuration: first Open, and then Watch.
	doors doors
	// flagKeys is the rule of Config.TrustKeys.
	flagKeys *trust.Rule
	policy   atomic.Pointer[trust.Policy]

	mu      sync.Mutex
	config  *config
	refusal error // of the file as it is now
	// known holds every tenant that there has been, so that one who returns still owes what it holds.
	known    map[string]*Tenant
	present  []*Tenant
	sessions map[*Session]bool
}

// Open reads the configuration.
func Open(options Config) (*Directory, error) {
	d := &Directory{options: options, ceiling: quota.NewHost(quota.Ceiling()), known: map[string]*Tenant{}, sessions: map[*Session]bool{}}
	var err error
	d.flagKeys, err = trust.LoadRule(options.TrustKeys, func(path string) ([]byte, error) {
		d.options.Grants.OwnDirs = append(slices.Clip(d.options.Grants.OwnDirs), path) // or a connector could put its own key there
		return trust.ReadKeyFile(path)
	})
	if err != nil {
		return nil, err
	} else if options.File == "" {
		return d, d.apply(newConfig())
	}
	if d.options.File, err = filepath.Abs(options.File); err != nil {
		return nil, err
	}
	c, err := loadConfig(d.options.File, options.elsewhere)
	if err == nil {
		err = d.apply(c)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", options.File, err)
	}
	return d, nil
}

// plan is a tenant as a configuration wants it.
type plan struct {
	name   string
	access *Access
	limits quota.Limits
}

// apply puts a configuration in force, or else changes nothing.
func (d *Directory) apply(c *config) error {
	if d.options.Visitor != "" {
		c.tokens[d.options.Visitor] = ""
	}
	if last := d.current(); last != nil {
		if err := d.checkChange(last, c); err != nil {
			return err
		}
	}
	plans, err := d.plan(c)
	if err != nil {
		return err
	}
	switchDoors, err := d.prepareDoors(c)
	if err != nil {
		return err
	}
	defer switchDoors()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ceiling.SetLimits(c.ceilingLimits())
	d.policy.Store(d.policyOf(c))
	before := d.present
	d.config, d.refusal, d.present = c, nil, nil
	for _, p := range plans {
		d.present = append(d.present, d.carryOut(p, len(c.tenants) == 0))
	}
	for _, t := range before {
		if !slices.Contains(d.present, t) {
			t.Access().revoke(errAccessChanged)
		}
	}
	d.recheckSessions()
	return nil
}

// checkChange refuses what a slip of the editor would turn into an open host.
func (d *Directory) checkChange(last, next *config) error {
	switch {
	case len(last.tenants) > 0 && len(next.tenants) == 0:
		return errors.New("without tenants anyone could connect; that needs a restart")
	case last.guardsAdmin() && !next.guardsAdmin():
		return errors.New("without the operator's credentials anyone could use the admin API; that needs a restart")
	case last.keys != nil && d.flagKeys.Or(next.keys) == nil:
		return errors.New("without trust_keys any module could run; that needs a restart, while `trust_keys: []` trusts no key")
	case (last.certificate == nil) != (next.certificate == nil):
		return errors.New("turning tls on or off needs a restart")
	}
	return nil
}

func (d *Directory) policyOf(c *config) *trust.Policy {
	policy := &trust.Policy{Host: d.flagKeys.Or(c.keys), Tenants: map[string]*trust.Rule{}}
	for name, s := range c.tenants {
		if s.keys != nil {
			policy.Tenants[name] = s.keys
		}
	}
	return policy
}

// Policy returns whose signatures are required now.
func (d *Directory) Policy() trust.Policy { return *d.policy.Load() }

func (d *Directory) plan(c *config) (plans []plan, err error) {
	base, specs := quota.Defaults(), c.tenants
	if len(specs) == 0 { // alone on the host, it needs no protection from itself
		base, specs = c.ceilingLimits(), map[string]*spec{Default: {}}
		base[quota.LogBytes] = quota.Defaults()[quota.LogBytes]
	}
	base[quota.InstanceMemory], base[quota.CallTime] = d.options.InstanceMemory, int64(d.options.CallTime)
	if base, err = c.limits(base, c.defaults); err != nil {
		return nil, fmt.Errorf("defaults: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		p := plan{name: name}
		if p.limits, err = c.limits(base, specs[name].quotas); err != nil {
			return nil, fmt.Errorf("tenants.%s.quotas: %w", name, err)
		}
		if p.access, err = d.access(c, name, *specs[name]); err != nil {
			return nil, err
		}
		for _, other := range plans {
			if dir, found := p.access.Grants.Overlap(other.access.Grants); found {
				return nil, fmt.Errorf("tenants.%s.allow_dir: %s overlaps a folder of tenant %q, and each could change the other's files", name, dir, other.name)
			}
		}
		plans = append(plans, p)
	}
	return plans, nil
}

func (d *Directory) access(c *config, name string, s spec) (*Access, error) {
	rules := d.options.Grants
	if name == Default {
		s.net, s.dirs = slices.Concat(rules.Net, s.net), slices.Concat(rules.Dirs, s.dirs)
	}
	if len(c.tenants) > 0 {
		rules.Tenant = name
	}
	rules.Net, rules.Dirs, rules.OwnDirs = s.net, s.dirs, slices.Concat(rules.OwnDirs, c.files)
	rules.OwnPort = func(port uint16) bool {
		return d.doors.has(port) || d.options.Grants.OwnPort != nil && d.options.Grants.OwnPort(port)
	}
	grants, err := grant.New(rules)
	return &Access{Grants: grants, spec: &s}, err
}

func (d *Directory) carryOut(p plan, anonymous bool) *Tenant {
	t := d.known[p.name]
	if t == nil {
		t = d.newTenant(p.name)
		d.known[p.name] = t
	}
	t.Account.SetLimits(p.limits)
	if anonymous {
		p.limits[quota.LogBytes] = quota.Unlimited
	}
	t.logAccount.SetLimits(p.limits)
	t.succeed(p.access)
	return t
}

func (d *Directory) newTenant(name string) *Tenant {
	t := &Tenant{Name: name, audit: d.options.Audit, reads: rate.NewLimiter(50, 500), orders: rate.NewLimiter(1, 200)}
	refused := func(err error) { t.Audit(audit.Event{Kind: audit.QuotaDenied, Detail: err.Error()}) }
	t.Account = d.ceiling.Tenant(name, quota.Limits{}, refused, func(ctx context.Context) (int64, error) {
		inFolders, err := t.Access().Grants.Stored(ctx)
		if err != nil {
			return 0, err
		}
		inJournal, err := d.options.Stored(ctx, name)
		return inFolders + inJournal, err
	})
	t.logAccount = quota.NewHost(quota.Ceiling()).Tenant(name, quota.Limits{}, nil, nil)
	t.Log, t.GuestLog = t.newLog(d.options.Log, t.logAccount), t.newLog(cmp.Or(d.options.GuestLog, d.options.Log), t.Account)
	return t
}

func (d *Directory) current() *config {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.config
}

// Tenants lists the tenants by name.
func (d *Directory) Tenants() []*Tenant {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.present
}

// Named returns a tenant, or nil if the configuration has none of that name.
func (d *Directory) Named(name string) *Tenant {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.known[name]; slices.Contains(d.present, t) {
		return t
	}
	return nil
}

// Guards reports whether the gRPC server and the admin API ask for credentials.
func (d *Directory) Guards() (streams, admin bool) {
	c := d.current()
	return len(c.tenants) > 0, c.guardsAdmin()
}

func (c *config) guardsAdmin() bool { return len(c.tenants)+len(c.tokens)+len(c.certificates) > 0 }

// AdminHosts returns the names that the admin API answers to, beside addresses and localhost.
func (d *Directory) AdminHosts() (names []string) {
	c := d.current()
	if c.certificate != nil {
		names = c.certificate.Leaf.DNSNames
	}
	return slices.Concat(names, c.adminHosts)
}

// TLS returns the settings of the gRPC server and the admin API, which follow the file, or nil.
func (d *Directory) TLS() *tls.Config {
	if d.current().certificate == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return d.current().certificate, nil },
		// The handshake proves that the client has the key. Whose certificate it is, is decided for each
		// request and again at each change of the file.
		ClientAuth: tls.RequestClientCert,
	}
}
