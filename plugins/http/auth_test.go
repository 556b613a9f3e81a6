package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func signature(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func TestSignatures(t *testing.T) {
	for _, secret := range []string{"a key", "whsec_" + base64.StdEncoding.EncodeToString([]byte("a key"))} {
		f := newFixture(t, keyed, "hmac.secret="+secret, "compression=gzip")
		f.answerWith(503)
		began := time.Now().Unix()
		f.send(ins(1, "a"))
		want(t, f.headers("Webhook-Id"), f.headers("Idempotency-Key")...)
		want(t, f.headers("Webhook-Signature"), f.each(func(r received) string {
			signed := r.Header.Get("Webhook-Id") + "." + r.Header.Get("Webhook-Timestamp") + "." + r.body
			return "v1," + base64.StdEncoding.EncodeToString(signature("a key", signed))
		})...)
		if stamp, _ := strconv.ParseInt(f.headers("Webhook-Timestamp")[0], 10, 64); stamp < began || stamp > time.Now().Unix() {
			t.Errorf("the timestamp is %d", stamp)
		}
	}
	f := newFixture(t, payloads, "hmac.secret=a key", "hmac.scheme=body", "hmac.header=X-Hub-Signature-256")
	f.send(ins("Hello"))
	want(t, f.headers("X-Hub-Signature-256"), fmt.Sprintf("sha256=%x", signature("a key", "Hello")))
}

// withIssuer adds a token endpoint, whose nth token is tokenN and lasts for so many seconds.
func withIssuer(f *fixture, seconds int) (issuer *fixture) {
	issuer = newFixture(f.t, keyed)
	issuer.answer = func(w http.ResponseWriter, r received, n int) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "me" || secret != url.QueryEscape("hush&now") {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "echo": "hush"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": "token%d", "token_type": "bearer", "expires_in": %d}`, n, seconds)
	}
	rig.With(f.host.Sink.Properties, "oauth2.token_url="+issuer.server.URL, "oauth2.client_id=me", "oauth2.client_secret=hush&now")
	return issuer
}

func TestTokensAreKeptAndRenewed(t *testing.T) {
	f := newFixture(t, payloads, "oauth2.scope=read write", "oauth2.param.audience=a&b")
	issuer := withIssuer(f, 3600)
	f.answerWith(200, 200, 401, 200, 401, 401)
	suite.WantError(t, f.try(ins("a"), ins("b"), ins("c"), ins("d")), abi.TargetMismatch, "401")
	want(t, f.bodies(), "a", "b", "c", "c", "d", "d")
	want(t, f.headers("Authorization"), "Bearer token0", "Bearer token0", "Bearer token0", "Bearer token1", "Bearer token1", "Bearer token2")
	want(t, issuer.bodies()[:1], "audience=a%26b&grant_type=client_credentials&scope=read+write")

	f = newFixture(t, payloads)
	withIssuer(f, 1)
	f.send(ins("a"), ins("b"))
	want(t, f.headers("Authorization"), "Bearer token0", "Bearer token1")
}

func TestAnAnswerThatEchoesTheRequestShowsNoSecret(t *testing.T) {
	f := newFixture(t, payloads)
	f.host.Sink.Properties["url"] = f.server.URL + "/hooks/hush%20in%20path?token=hush+in+query"
	withIssuer(f, 3600).answer = func(w http.ResponseWriter, _ received, _ int) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "hush-in-token"}`)
	}
	f.answer = func(w http.ResponseWriter, r received, _ int) {
		http.Error(w, fmt.Sprintln("Cannot POST", r.RequestURI, r.URL.Path, r.URL.Query(), r.Header.Get("Authorization")), http.StatusNotFound)
	}
	err := f.try(ins("a"))
	if suite.WantError(t, err, abi.TargetMismatch, "Cannot POST /hooks/…?token=…"); strings.Contains(err.Error(), "hush") {
		t.Errorf("an error shows a secret: %v", err)
	}
}

func TestFailuresOfTheTokenEndpoint(t *testing.T) {
	f := newFixture(t, payloads)
	f.host.SetAside = true // and no row may be blamed
	issuer := withIssuer(f, 3600)
	issue := issuer.answer
	issuer.answer = func(w http.ResponseWriter, r received, n int) {
		if n < 4 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			issue(w, r, n)
		}
	}
	f.send(ins("a"))
	f.host.Sink.Properties["oauth2.client_secret"] = "hush, but wrong"
	for _, err := range []error{f.host.Validate(), f.try(ins("b"))} {
		if suite.WantError(t, err, abi.InvalidConfig, "invalid_client"); strings.Contains(err.Error(), "hush") {
			t.Errorf("an error quotes the answer: %v", err)
		}
	}
	issuer.server.Close()
	suite.WantError(t, f.try(ins("c")), abi.OutcomeUnknown, "cannot connect")
	want(t, f.bodies(), "a")
}

func TestClientCertificates(t *testing.T) {
	f, ca := newFixture(t, payloads), certs.NewCA()
	server := httptest.NewUnstartedServer(f)
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}, log.New(io.Discard, "", 0)
	server.TLS.ClientCAs.AppendCertsFromPEM([]byte(ca.PEM))
	server.StartTLS()
	defer server.Close()
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	rig.With(f.host.Sink.Properties, "url="+server.URL, "ssl.root.cert="+string(root))
	suite.WantError(t, f.try(ins("a")), abi.InvalidConfig, "client certificate")
	client := ca.Client("writer")
	rig.With(f.host.Sink.Properties, "ssl.cert="+client.Certificate, "ssl.key="+client.Key)
	f.send(ins("b"))
	want(t, f.each(func(r received) string { return r.TLS.PeerCertificates[0].Subject.CommonName + " " + r.body }), "writer b")
}
