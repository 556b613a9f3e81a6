package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// request is one that has been admitted.
type request struct {
	*http.Request
	w       http.ResponseWriter
	session *tenant.Session
	// tenant is the caller, or the one that the operator asks about. It is empty for the whole host.
	tenant string
	// held is given back when the request ends.
	held []quota.Hold
}

func (r *request) sees(tenant string) bool { return r.tenant == "" || r.tenant == tenant }

func (a api) guard(serve func(*request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if err := a.admit(w, r, serve); err != nil {
			fail(w, err)
		}
	}
}

func (a api) admit(w http.ResponseWriter, r *http.Request, serve func(*request) error) error {
	if err := a.checkOrigin(r); err != nil {
		a.Host.Audit.Record(audit.Event{Kind: audit.AccessDenied, Actor: r.RemoteAddr, Detail: err.Error()})
		return err
	}
	ctx, session, err := a.Host.Tenants.Admit(r.Context(), proofOf(r))
	if err != nil {
		return err
	}
	defer session.Close()
	admitted := &request{Request: r.WithContext(ctx), w: w, session: session, tenant: r.URL.Query().Get("tenant")}
	defer func() {
		for _, hold := range admitted.held {
			hold.Release()
		}
	}()
	if own := session.Tenant; own != nil {
		if admitted.tenant != "" && admitted.tenant != own.Name {
			err := abi.Errorf(abi.Denied, "tenant %q can see and change only its own", own.Name)
			own.Audit(audit.Event{Kind: audit.AccessDenied, Actor: session.Actor, Detail: err.Error()})
			return err
		}
		if admitted.tenant = own.Name; own.Pace(ctx, r.Method != http.MethodGet) != nil {
			return context.Cause(ctx)
		}
	}
	err = serve(admitted)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, tenant.ErrUnauthenticated) {
		return cause
	}
	return err
}

func proofOf(r *http.Request) tenant.Proof {
	proof := tenant.Proof{Admin: true, Authorization: r.Header.Get("Authorization"), Remote: r.RemoteAddr}
	if r.TLS != nil {
		proof.Certificates = r.TLS.PeerCertificates
	}
	return proof
}

// checkName keeps out the web pages that have made a name of theirs lead here.
func (a api) checkName(r *http.Request) error {
	if !a.answersTo(hostOf(r.Host)) {
		return abi.Errorf(abi.Denied, "this API does not answer to the name %.100q; add it to admin_hosts in --config", hostOf(r.Host))
	}
	return nil
}

// checkOrigin keeps all other sites' pages out.
func (a api) checkOrigin(r *http.Request) error {
	if err := a.checkName(r); err != nil {
		return err
	}
	asWrite := *r
	asWrite.Method = http.MethodPost // the library lets any page read, and leaves the rest to the browser
	if http.NewCrossOriginProtection().Check(&asWrite) != nil {
		return abi.Errorf(abi.Denied, "cross-site requests are refused")
	}
	return nil
}

func hostOf(hostPort string) string {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

func (a api) answersTo(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil && (addr.IsLoopback() || !a.Loopback) {
		return true
	}
	names := append(a.Host.Tenants.AdminHosts(), "localhost", a.Address)
	return host != "" && slices.ContainsFunc(names, func(name string) bool {
		_, parent, _ := strings.Cut(host, ".")
		return hostOf(name) == host || hostOf(name) == "*."+parent
	})
}

// hold charges a tenant for the length of the request.
func (r *request) hold(kind quota.Kind, n int64) error {
	if r.session.Tenant == nil {
		return nil
	}
	hold := r.session.Tenant.Account.Hold(kind)
	err := hold.Set(r.Context(), n)
	r.held = append(r.held, hold)
	return err
}

// body reads a request that runs connectors or compilers, and so counts as a stream.
func (r *request) body(limit int64, tooLarge func() error) ([]byte, error) {
	if err := r.hold(quota.Streams, 1); err != nil {
		return nil, err
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	control := http.NewResponseController(r.w)
	_ = control.SetReadDeadline(time.Now().Add(10 * time.Minute))
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	var body []byte
	for step := int64(64 << 10); ; step = min(2*step, 8<<20) {
		if err := r.hold(quota.Memory, step); err != nil {
			return nil, err
		}
		more, err := io.ReadAll(io.LimitReader(r.Body, step))
		switch body = append(body, more...); {
		case err != nil:
			return nil, abi.Errorf(abi.BadData, "the request's body: %w", err)
		case int64(len(body)) > limit:
			return nil, tooLarge()
		case int64(len(more)) < step:
			return body, context.Cause(r.Context())
		}
	}
}

// upTo is body with a limit in whole MiB.
func (r *request) upTo(limit int64) ([]byte, error) {
	return r.body(limit, func() error { return abi.Errorf(abi.BadData, "the request's body is above %d MiB", limit>>20) })
}

func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return abi.Errorf(abi.BadData, "the request's body: %w", err)
	}
	return nil
}

// limit reads the parameter of that name.
func (r *request) limit() (int, error) {
	const usual, most = 100, 10_000
	text := r.URL.Query().Get("limit")
	if text == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, abi.Errorf(abi.BadData, "limit must be from 1 to %d", most)
	}
	return n, nil
}

// named returns the tenant that a request is about.
func (a api) named(r *request) (*tenant.Tenant, error) {
	if t := a.Host.Tenants.Named(r.tenant); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("tenant %.80q is %w", r.tenant, errNotFound)
}
