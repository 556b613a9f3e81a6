// Package certs makes throwaway certificates for tests, in memory.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Pair is a certificate and its private key, as PEM text.
type Pair struct {
	Certificate, Key string
}

// CA signs certificates. Its methods panic on failure, which only a broken source of randomness
// can cause.
type CA struct {
	// PEM is the CA's own certificate, which peers trust.
	PEM string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCA returns a CA that nobody trusts yet.
func NewCA() *CA {
	ca := &CA{key: newKey()}
	template := newTemplate("test CA " + rand.Text())
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	der := must(x509.CreateCertificate(rand.Reader, template, template, ca.key.Public(), ca.key))
	ca.certificate, ca.PEM = must(x509.ParseCertificate(der)), toPEM("CERTIFICATE", der)
	return ca
}

// Server returns a server certificate for the given names and IP addresses, or without any for
// localhost, 127.0.0.1 and ::1.
func (ca *CA) Server(hosts ...string) Pair {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := newTemplate(hosts[0])
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.sign(template)
}

// Client returns a client certificate for a common name.
func (ca *CA) Client(commonName string) Pair {
	template := newTemplate(commonName)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	return ca.sign(template)
}

func (ca *CA) sign(template *x509.Certificate) Pair {
	key := newKey()
	der := must(x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key))
	return Pair{Certificate: toPEM("CERTIFICATE", der), Key: toPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))}
}

func newTemplate(commonName string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().AddDate(0, 0, 30),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
