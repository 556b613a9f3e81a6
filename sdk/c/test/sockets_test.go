package test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
)

// serve grants a new server on loopback, and returns the properties to talk to it.
func (p *probe) serve(handle func(net.Conn)) props {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(p, err)
	var server sync.WaitGroup
	server.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			handle(conn)
			_ = conn.Close()
		}
	})
	p.Cleanup(func() {
		_ = listener.Close()
		server.Wait()
	})
	p.grants.Net = append(p.grants.Net, listener.Addr().String())
	return props{"do": "talk", "address": listener.Addr().String()}
}

// echo answers once it has that many bytes.
func echo(size int) func(net.Conn) {
	return func(conn net.Conn) {
		message := make([]byte, size)
		if _, err := io.ReadFull(conn, message); err == nil {
			_, _ = conn.Write(message)
		}
		_ = conn.Close()
	}
}

func TestSockets(t *testing.T) {
	large := strings.Repeat("0123456789", 200000) // more than a socket's buffers
	onEachEngine(t, func(p *probe) {
		server := p.serve(echo(len(large)))
		p.sees(texts(p, large), server, server["address"]+" \n"+large)

		row := texts(p, "x")
		p.fails(row, rig.With(server, "later_timeout=50"), abi.OutcomeUnknown, "receiving: timed out after 50 ms")
		silent := p.serve(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
		p.fails(row, rig.With(silent, "timeout=50", "tls=yes"), abi.Retryable, "connecting to "+silent["address"]+": timed out")
		p.fails(row, p.serve(func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.(*net.TCPConn).SetLinger(0)
		}), abi.OutcomeUnknown, "receiving", "reset")

		p.grants.Net = nil
		p.fails(row, server, abi.Denied, server["address"])
	})
}

func TestTLS(t *testing.T) {
	ca := certs.NewCA()
	pair, client := ca.Server("db.test"), ca.Client("probe")
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	rig.Must(t, err)
	config := &tls.Config{
		Certificates: []tls.Certificate{certificate}, NextProtos: []string{"probe"}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AppendCertsFromPEM([]byte(ca.PEM))
	secure := func(conn net.Conn) { echo(5)(tls.Server(conn, config)) }
	onEachEngine(t, func(p *probe) {
		row := texts(p, "hello")
		for _, server := range []props{
			rig.With(p.serve(secure), "tls=yes"),
			rig.With(p.serve(func(conn net.Conn) {
				_, _ = io.CopyN(conn, conn, 1)
				secure(conn)
			}), "start_tls=yes"),
		} {
			server = rig.With(server, "ca="+ca.PEM, "certificate="+client.Certificate, "key="+client.Key)
			p.fails(row, server, abi.InvalidConfig, "certificate")
			p.sees(row, rig.With(server, "verify=ca"), server["address"]+" probe\nhello")
			p.sees(row, rig.With(server, "verify=full", "server_name=db.test"), server["address"]+" probe\nhello")
		}
	})
}
