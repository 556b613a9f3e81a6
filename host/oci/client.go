package oci

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"
)

// Client says how registries are reached. It logs in as Docker would.
type Client struct {
	// PlainHTTP, if nil, holds for a registry on loopback unless CA is set.
	PlainHTTP *bool
	// CA is PEM certificates that are trusted beside the system's.
	CA []byte
}

// parse takes the first part for a host only where Docker would, so that a name which means
// Docker's default registry elsewhere is not sent to some machine of that name.
func parse(reference string) (registry.Reference, error) {
	reference = strings.TrimPrefix(reference, "oci://")
	host, _, hasPath := strings.Cut(reference, "/")
	switch {
	case strings.Contains(reference, "://"):
		return registry.Reference{}, errors.New("a reference has no scheme; write HOST/REPOSITORY:TAG, with --plain-http for a registry without TLS")
	case hasPath && strings.Contains(host, "@"):
		return registry.Reference{}, errors.New("a reference has no user or password; log in with `docker login`")
	case !hasPath || strings.HasPrefix(host, ".") || host != "localhost" && !strings.ContainsAny(host, ".:"):
		return registry.Reference{}, fmt.Errorf("%.200q names no registry, and there is no default one; write HOST/REPOSITORY:TAG, such as registry.example.com/acme:1.0.0", reference)
	}
	ref, err := registry.ParseReference(reference)
	if err != nil {
		err = fmt.Errorf("%w; write HOST/REPOSITORY:TAG or HOST/REPOSITORY@sha256:DIGEST, with the repository in lower case", err)
	}
	return ref, err
}

func onLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name)
	return name == "localhost" || address.IsLoopback()
}

func (c Client) repository(reference string) (*remote.Repository, error) {
	ref, err := parse(reference)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = stallAfter
	transport.DialContext = watched(transport.DialContext, stallAfter)
	if c.CA != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(c.CA) {
			return nil, errors.New("--ca: the file holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	repo := &remote.Repository{Reference: ref, PlainHTTP: c.CA == nil && onLoopback(ref.Registry), Client: &auth.Client{
		Client: &http.Client{Transport: retry.NewTransport(transport)}, Header: http.Header{"User-Agent": {"sinkhost"}},
		Cache: auth.NewCache(), Credential: dockerCredential,
	}}
	if c.PlainHTTP != nil {
		repo.PlainHTTP = *c.PlainHTTP
	}
	return repo, nil
}

// dockerCredential is called only once a registry asks.
func dockerCredential(ctx context.Context, host string) (credential auth.Credential, err error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err == nil {
		credential, err = credentials.Credential(store)(ctx, host)
	}
	if err != nil {
		err = fmt.Errorf("reading Docker's credentials: %w", err)
	}
	return credential, err
}

// explain adds the reference and, where there is one, the remedy.
func explain(repo *remote.Repository, ref registry.Reference, err error) error {
	status := 0
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = answer.StatusCode
	}
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = fmt.Errorf("the registry asks for a login, and Docker's configuration has none for it; run `docker login %s`", ref.Registry)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("the registry denies access; check the repository's name, and run `docker login %s` (%w)", ref.Registry, err)
	case errors.Is(err, errdef.ErrNotFound):
		err = fmt.Errorf("the registry does not have it (%w)", err)
	case errors.Is(err, content.ErrMismatchedDigest) || errors.Is(err, content.ErrTrailingData) || errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("what the registry sent is cut short or does not match its digest (%w)", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the connection carried nothing for %s (%w)", stallAfter, err)
	case unknownCA:
		err = fmt.Errorf("%w; give the registry's authority with --ca", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		err = fmt.Errorf("%w; allow that with --plain-http", err)
	case status == http.StatusBadRequest && repo.PlainHTTP:
		err = fmt.Errorf("%w; if the registry has TLS, give --ca or --plain-http=false", err)
	}
	return fmt.Errorf("%s: %w", ref, err)
}
