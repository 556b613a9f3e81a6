package sandbox_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/certs"
)

// serve starts a server on loopback and grants its address.
func (r *rig) serve(handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(r.t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	r.t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	r.grants.Net = append(r.grants.Net, listener.Addr().String())
	return listener.Addr().String()
}

// echo hides the connection's own copying, which would keep pipes open.
func echo(conn net.Conn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) }

func TestSockets(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		address := r.serve(echo)
		r.sees(props{"do": "echo", "address": address, "count": "16000000"}, address)
		r.sees(props{"do": "deadline", "address": address}, "true")

		closes := r.serve(func(conn net.Conn) { _, _ = io.WriteString(conn, "last words") })
		r.sees(props{"do": "listen", "address": closes}, "last words")

		resets := r.serve(func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.(*net.TCPConn).SetLinger(0)
		})
		r.fails(props{"do": "listen", "address": resets, "text": "x"}, abi.Fatal, resets, "reset")
		r.fails(props{"do": "echo", "address": resets, "count": "16000000"}, abi.Fatal, resets, "broke")

		gone, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		r.grants.Net = append(r.grants.Net, gone.Addr().String())
		check(t, gone.Close())
		r.fails(props{"do": "echo", "address": gone.Addr().String()}, abi.Retryable, gone.Addr().String(), "refused")
		r.fails(props{"do": "echo", "address": "no port"}, abi.InvalidConfig, "HOST:PORT")
	})
}

func TestNoAddressIsReachableUntilGranted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		var reached atomic.Bool
		address := r.serve(func(net.Conn) { reached.Store(true) })
		r.grants.Net = nil
		r.fails(props{"do": "echo", "address": address}, abi.Denied, "--allow-net "+address)
		r.serve(echo) // another port
		r.fails(props{"do": "post", "address": "http://" + address}, abi.Denied, "--allow-net "+address)
		if reached.Load() {
			t.Error("the server was reached")
		}
	})
}

func TestCancelledDial(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		var abandoned atomic.Int32
		r.grants.Net = []string{"slow.test:1"}
		r.grants.Resolve = func(ctx context.Context, _ string) ([]netip.Addr, error) {
			<-ctx.Done()
			abandoned.Add(1)
			return nil, ctx.Err()
		}
		saw, err := r.act(r.open(props{"do": "cancel", "address": "slow.test:1", "count": "5"}))
		if err != nil || saw != "gave up" {
			t.Errorf("got %q, %v", saw, err)
		}
		eventually(t, "the host gave up too", func() bool { return abandoned.Load() == 5 })

		silent, _ := r.silent()
		r.sees(props{"do": "cancel", "address": silent, "count": "5", "tls": "{}"}, "gave up")
	})
}

func TestSocketsDoNotLeak(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		descriptors := func() int {
			entries, _ := os.ReadDir("/dev/fd")
			return len(entries)
		}
		address := r.serve(echo)
		churner, crowder := r.open(props{"do": "churn", "address": address, "count": "600"}), r.open(props{"do": "crowd", "address": address})
		goroutines, open := runtime.NumGoroutine(), descriptors()
		settled := func() bool { return runtime.NumGoroutine() <= goroutines && descriptors() <= open }

		_, err := r.act(churner)
		check(t, err)
		eventually(t, "closed sockets are freed", settled)

		_, err = r.act(crowder)
		wantError(t, err, abi.Exhausted, "1024 descriptors")
		crowder.Close()
		eventually(t, "a closed instance's sockets are freed", settled)
	})
}

func serverTLS(t *testing.T, pair certs.Pair, clients *certs.CA) *tls.Config {
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if clients != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM([]byte(clients.PEM))
	}
	return config
}

// serveTLS echoes inside TLS. With a greeting, it first reads one byte and says that.
func (r *rig) serveTLS(config *tls.Config, greeting string) string {
	return r.serve(func(conn net.Conn) {
		if greeting != "" {
			_, _ = conn.Read(make([]byte, 1))
			_, _ = io.WriteString(conn, greeting)
		}
		secure := tls.Server(conn, config)
		echo(secure)
		_ = secure.CloseWrite()
		_, _ = io.Copy(io.Discard, conn) // a reset could overtake an alert
	})
}

func TestTLS(t *testing.T) {
	ca, stranger := certs.NewCA(), certs.NewCA()
	client := ca.Client("probe")
	right, misnamed, mutual := serverTLS(t, ca.Server(), nil), serverTLS(t, ca.Server("db.test"), nil), serverTLS(t, ca.Server(), ca)
	onEachEngine(t, func(t *testing.T, r *rig) {
		for action, greeting := range map[string]string{"echo": "", "upgrade": "S"} {
			for _, c := range []struct {
				server  *tls.Config
				options abi.TLS
				refusal string
			}{
				{right, abi.TLS{CA: ca.PEM}, ""},
				{right, abi.TLS{CA: stranger.PEM}, "unknown authority"},
				{misnamed, abi.TLS{CA: ca.PEM, Verify: abi.VerifyFull}, "127.0.0.1"},
				{misnamed, abi.TLS{CA: ca.PEM, ServerName: "other.test"}, "not other.test"},
				{misnamed, abi.TLS{CA: ca.PEM, ServerName: "db.test"}, ""},
				{misnamed, abi.TLS{CA: ca.PEM, Verify: abi.VerifyCA}, ""},
				{misnamed, abi.TLS{CA: stranger.PEM, Verify: abi.VerifyCA}, "unknown authority"},
				{misnamed, abi.TLS{Verify: abi.VerifyNone}, ""},
				{mutual, abi.TLS{CA: ca.PEM, Certificate: client.Certificate, Key: client.Key}, ""},
				{right, abi.TLS{CA: "text"}, "no PEM certificate"},
				{right, abi.TLS{Certificate: client.Certificate}, "not usable"},
				{right, abi.TLS{Verify: "some"}, "verify must be"},
			} {
				address := r.serveTLS(c.server, greeting)
				p := props{"do": action, "address": address, "tls": asJSON(c.options), "count": "1000000"}
				if c.refusal == "" {
					r.sees(p, address)
				} else {
					r.fails(p, abi.InvalidConfig, "TLS with "+address, c.refusal)
				}
			}
		}
		trusting := asJSON(abi.TLS{CA: ca.PEM})
		// In TLS 1.3 this refusal follows the client's handshake, so the dial or a read may report it.
		if _, err := r.do(props{"do": "listen", "address": r.serveTLS(mutual, ""), "tls": trusting}); err == nil || !strings.Contains(err.Error(), "certificate required") {
			t.Errorf("without a client certificate: %v", err)
		}
		r.fails(props{"do": "upgrade", "address": r.serveTLS(right, "Sinjected"), "tls": trusting}, abi.Fatal, "unencrypted data")
		plain := r.serve(func(conn net.Conn) {
			_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		})
		r.fails(props{"do": "echo", "address": plain, "tls": trusting}, abi.InvalidConfig, "not look like a TLS handshake")
	})
}

func TestHTTP(t *testing.T) {
	ca := certs.NewCA()
	onEachEngine(t, func(t *testing.T, r *rig) {
		for _, secure := range []bool{false, true} {
			var dials atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				body, _ := io.ReadAll(request.Body)
				if request.URL.Path == "/moved" {
					http.Redirect(w, request, "/", http.StatusFound)
					return
				}
				_, _ = w.Write(body)
			}))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					dials.Add(1)
				}
			}
			if server.TLS = serverTLS(t, ca.Server(), nil); secure {
				server.StartTLS()
			} else {
				server.Start()
			}
			t.Cleanup(server.Close)
			r.grants.Net = []string{server.Listener.Addr().String()}
			text := strings.Repeat("rows ", 2000)
			instance := r.open(props{"do": "post", "address": server.URL, "text": text, "tls": asJSON(abi.TLS{CA: ca.PEM})})
			post := func(wantDials int32) {
				t.Helper()
				if saw, err := r.act(instance); err != nil || saw != "200 "+text || dials.Load() != wantDials {
					t.Errorf("%s: got %.20q after %d dials, %v", server.URL, saw, dials.Load(), err)
				}
			}
			post(1)
			post(1)
			// The server ends the idle connection while the guest is not running.
			server.CloseClientConnections()
			eventually(t, "the host saw the end", func() bool {
				stacks := make([]byte, 1<<20)
				return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*socket).receive")
			})
			post(2)
			instance.Close()
			r.sees(props{"do": "post", "address": server.URL + "/moved", "tls": asJSON(abi.TLS{CA: ca.PEM})}, "302 ")
		}
	})
}
