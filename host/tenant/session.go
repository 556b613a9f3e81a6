package tenant

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/host/audit"
)

// ErrUnauthenticated is in the chain of the error for a client that is not admitted, or no longer is.
var ErrUnauthenticated = errors.New("not authenticated")

// Proof is what a client has shown.
type Proof struct {
	// Admin says that it came to the admin API, and not to the gRPC server.
	Admin bool
	// Door is set on a tenant's own listener.
	Door string
	// Authorization is the header of that name.
	Authorization string
	// Certificates is the chain of a finished TLS handshake.
	Certificates []*x509.Certificate
	// Remote is the client's address, for the audit log.
	Remote string
}

// Session is an admitted client's stream or request.
type Session struct {
	// Tenant is nil for the operator.
	Tenant *Tenant
	// Actor names the credential without giving it away.
	Actor string

	directory *Directory
	proof     Proof
	cancel    context.CancelCauseFunc
}

// Admit finds out who a client is. The context ends, with the reason as its cause, when that is no
// longer so. The session is to be closed.
func (d *Directory) Admit(ctx context.Context, proof Proof) (context.Context, *Session, error) {
	s := &Session{directory: d, proof: proof}
	var err error
	for checked := (*config)(nil); ; {
		d.mu.Lock()
		c := d.config
		if c == checked {
			break
		}
		d.mu.Unlock() // a stranger's certificates can take long to check
		var owner string
		if owner, s.Actor, err = c.identify(proof); err != nil {
			d.options.Audit.Record(audit.Event{Kind: audit.AccessDenied, Actor: proof.Remote, Detail: err.Error()})
			return nil, nil, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
		}
		if s.Tenant = d.Named(owner); s.Tenant != nil || owner == "" {
			checked = c
		}
	}
	defer d.mu.Unlock()
	ctx, s.cancel = context.WithCancelCause(ctx)
	d.sessions[s] = true
	return ctx, s, nil
}

// Close ends the session's context.
func (s *Session) Close() {
	s.cancel(nil)
	s.directory.mu.Lock()
	defer s.directory.mu.Unlock()
	delete(s.directory.sessions, s)
}

func (d *Directory) recheckSessions() {
	for s := range d.sessions {
		if owner, _, err := d.config.identify(s.proof); err != nil || d.known[owner] != s.Tenant {
			s.cancel(fmt.Errorf("%w: the configuration has changed, and %s is revoked", ErrUnauthenticated, s.Actor))
		}
	}
}

// identify returns the tenant that a proof belongs to, or no name for the operator.
func (c *config) identify(proof Proof) (owner, actor string, err error) {
	switch {
	case proof.Door != "":
		for name, s := range c.tenants {
			if doorOf(name, s) == proof.Door {
				return name, "the listener " + s.listen, nil
			}
		}
		return "", "", errors.New("this listener is closing")
	case proof.Admin && !c.guardsAdmin():
		return "", "anonymous access", nil
	case !proof.Admin && len(c.tenants) == 0:
		return Default, "anonymous access", nil
	case proof.Authorization != "":
		owner, actor, err = c.byToken(proof.Authorization)
	case len(proof.Certificates) > 0:
		owner, actor, err = c.byCertificate(proof.Certificates)
	default:
		err = errors.New(`send a token in the header "authorization: Bearer TOKEN", or a client certificate`)
	}
	if err == nil && owner == "" && !proof.Admin {
		err = errors.New("the operator's credentials are for the admin API; streams need a tenant's")
	}
	return owner, actor, err
}

func (c *config) byToken(header string) (owner, actor string, err error) {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", "", errors.New(`the header "authorization" must be "Bearer TOKEN"`)
	}
	// A token is random, so its hash needs no salt, and the time of this look-up tells nothing of it.
	hash := hashOf([]byte(strings.TrimSpace(token)))
	owner, ok := c.tokens[hash]
	if !ok {
		return "", "", errors.New("the token is unknown or revoked")
	}
	return owner, "the token " + TokenID(hash), nil
}

func (c *config) byCertificate(chain []*x509.Certificate) (owner, actor string, err error) {
	leaf := chain[0]
	if now := time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return "", "", errors.New("the client certificate has expired or is not valid yet")
	}
	if owner, ok := c.certificates[hashOf(leaf.Raw)]; ok {
		return owner, "the certificate " + TokenID(hashOf(leaf.Raw)), nil
	}
	if c.clientCAs == nil {
		return "", "", errors.New("the client certificate is unknown")
	}
	options := x509.VerifyOptions{Roots: c.clientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return "", "", fmt.Errorf("the client certificate: %w", err)
	}
	names := slices.Concat([]string{leaf.Subject.CommonName}, leaf.DNSNames)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	for _, name := range names {
		if other, ok := c.certificates[name]; ok && !hashPattern.MatchString(name) {
			if actor != "" && other != owner {
				return "", "", errors.New("the client certificate has the names of more than one tenant")
			}
			owner, actor = other, "the certificate "+name
		}
	}
	if actor == "" {
		return "", "", fmt.Errorf("no tenant has the client certificate %.100q", leaf.Subject.CommonName)
	}
	return owner, actor, nil
}
