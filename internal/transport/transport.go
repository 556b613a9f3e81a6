// Package transport makes the connections that the ABI's network messages describe. The sandbox
// and natively built connectors share it, so that both fail in the same way.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// timeout bounds a connect and a handshake each.
const timeout = 30 * time.Second

// Dial connects to address.
func Dial(ctx context.Context, address string, keepAlive *abi.KeepAlive) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	if keepAlive != nil {
		dialer.KeepAliveConfig = net.KeepAliveConfig{
			Enable:   true,
			Idle:     time.Duration(keepAlive.IdleSeconds) * time.Second,
			Interval: time.Duration(keepAlive.IntervalSeconds) * time.Second,
			Count:    keepAlive.Count,
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if err != nil {
		return nil, abi.Errorf(abi.Retryable, "cannot connect to %s: %w", address, err)
	}
	return conn, nil
}

// Handshake starts TLS on conn, which was made for address.
func Handshake(ctx context.Context, conn net.Conn, address string, options abi.TLS) (*tls.Conn, error) {
	config, err := tlsConfig(address, options)
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "TLS with %s: %w", address, err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, abi.Errorf(handshakeKind(err), "TLS with %s: %w", address, err)
	}
	return secure, nil
}

// Refusal returns an abi.InvalidConfig error if a read failed because the peer refused the client's
// certificate, which under TLS 1.3 it says only after the handshake. Otherwise it returns nil.
func Refusal(address string, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate") {
		return abi.Errorf(abi.InvalidConfig, "%s wants another client certificate: %w", address, err)
	}
	return nil
}

// handshakeKind tells a peer that answered and disagreed from one that went away.
func handshakeKind(err error) abi.ErrorKind {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	if untrusted || notTLS || op != nil && op.Op == "remote error" {
		return abi.InvalidConfig
	}
	return abi.Retryable
}

func tlsConfig(address string, options abi.TLS) (*tls.Config, error) {
	config := &tls.Config{ServerName: options.ServerName, NextProtos: options.ALPN, MinVersion: tls.VersionTLS12}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	if options.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(options.CA)) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
	}
	if options.Certificate != "" || options.Key != "" {
		pair, err := tls.X509KeyPair([]byte(options.Certificate), []byte(options.Key))
		if err != nil {
			return nil, errors.Join(errors.New("the client certificate and key are not usable"), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	switch options.Verify {
	case "", abi.VerifyFull:
	case abi.VerifyCA:
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	case abi.VerifyNone:
		config.InsecureSkipVerify = true
	default:
		return nil, errors.New(`verify must be "full", "ca" or "none"`)
	}
	return config, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
