package certs

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
)

func TestCertificatesVerifyOnlyForTheirUse(t *testing.T) {
	ca := NewCA()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.PEM))
	for _, c := range []struct {
		name  string
		pair  Pair
		host  string
		use   x509.ExtKeyUsage
		valid bool
	}{
		{"server by name", ca.Server(), "localhost", x509.ExtKeyUsageServerAuth, true},
		{"server by address", ca.Server(), "127.0.0.1", x509.ExtKeyUsageServerAuth, true},
		{"server of another name", ca.Server("other.test"), "localhost", x509.ExtKeyUsageServerAuth, false},
		{"server of another CA", NewCA().Server(), "localhost", x509.ExtKeyUsageServerAuth, false},
		{"client", ca.Client("ann"), "", x509.ExtKeyUsageClientAuth, true},
		{"client as server", ca.Client("ann"), "", x509.ExtKeyUsageServerAuth, false},
	} {
		pair, err := tls.X509KeyPair([]byte(c.pair.Certificate), []byte(c.pair.Key))
		if err != nil {
			t.Fatal(err)
		}
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.host, KeyUsages: []x509.ExtKeyUsage{c.use}})
		if (err == nil) != c.valid {
			t.Errorf("%s: got %v, want valid = %t", c.name, err, c.valid)
		}
	}
}
