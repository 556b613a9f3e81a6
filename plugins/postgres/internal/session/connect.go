// Package session is the connector's one connection to Postgres. It runs work in transactions,
// replaces a connection that died, finds out what became of a commit whose reply was lost, and
// gives every failure its kind.
package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// Options say where to connect and how.
type Options struct {
	// Address is HOST:PORT.
	Address                  string
	User, Password, Database string
	ApplicationName          string
	// SSLMode is one of libpq's six. The three after it are PEM text.
	SSLMode                    string
	RootCert, Certificate, Key string
	KeepAlive                  *abi.KeepAlive

	ConnectTimeout time.Duration
	// StatementTimeout of 0 leaves the server's own setting.
	StatementTimeout time.Duration
	// IdleTimeout is how long the server waits for the next statement of an open transaction.
	IdleTimeout time.Duration
}

// Session connects when it is first used.
type Session struct {
	options Options
	conn    *pgconn.PgConn
	// prepared maps SQL to the name that it has on conn.
	prepared map[string]string
	names    int
	// written counts rows, and replanAt is the count at which cached plans are next dropped.
	written, replanAt int
	// orphan is the last transaction whose connection died; the server may not have noticed yet.
	orphan identity
}

// New returns a session that is not yet connected.
func New(options Options) *Session { return &Session{options: options} }

// Close ends the connection, and with it any open transaction.
func (s *Session) Close() error {
	if s.conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // a connection that cannot say goodbye is closed all the same
	_ = s.conn.Conn().Close()
	<-s.conn.CleanupDone()
	s.conn = nil
	return nil
}

func (s *Session) connect(ctx context.Context) error {
	if s.conn != nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, s.options.ConnectTimeout)
	defer cancel()
	mode := s.options.SSLMode
	secure := mode != "disable" && mode != "allow"
	conn, err := s.open(limited, secure)
	if (mode == "allow" || mode == "prefer") && refusedTransport(err) {
		first := err
		if conn, err = s.open(limited, !secure); refusedTransport(err) && err.Error() != first.Error() {
			err = abi.Errorf(abi.InvalidConfig, "%w; then, with ssl_mode %s: %w", first, mode, err)
		}
	}
	if err != nil {
		return err
	}
	s.conn, s.prepared = conn, map[string]string{}
	return nil
}

// refusedTransport reports whether the other choice between TLS and plain text might get in.
func refusedTransport(err error) bool {
	if server := ServerError(err); server != nil {
		return server.Code == "28000"
	}
	return err != nil && abi.KindOf(err) == abi.InvalidConfig
}

// placeholders fills every setting that pgconn would otherwise take from the environment or from
// files. The real values are assigned afterwards, so that no parser can quote a password.
const placeholders = `host=h port=1 user=u password=p dbname=d sslmode=disable sslrootcert='' sslcert='' sslkey=''
	sslnegotiation=postgres sslcertmode=allow target_session_attrs=any connect_timeout=0 channel_binding=disable
	require_auth='' min_protocol_version=3.0 max_protocol_version=3.0`

func (s *Session) open(ctx context.Context, secure bool) (*pgconn.PgConn, error) {
	o := &s.options
	config, err := pgconn.ParseConfig(placeholders)
	if err != nil {
		return nil, err
	}
	socket, err := s.dial(ctx, secure)
	if err != nil {
		return nil, err
	}
	config.User, config.Password, config.Database = o.User, o.Password, o.Database
	config.RuntimeParams = map[string]string{"client_encoding": "UTF8", "application_name": o.ApplicationName}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	// pgconn dials again only to cancel a query, from a goroutine that would outlive the call.
	unused := make(chan net.Conn, 1)
	unused <- socket
	close(unused)
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		if socket, ok := <-unused; ok {
			return socket, nil
		}
		return nil, net.ErrClosed
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		_ = socket.Close()
		return nil, s.loginError(err)
	}
	return conn, nil
}

func (s *Session) loginError(err error) error {
	kind := abi.Retryable
	if server := ServerError(err); server != nil {
		if err = describe(server); kindOf(server) != abi.Retryable {
			kind = abi.InvalidConfig
		}
	} else {
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
			kind = abi.InvalidConfig // TLS 1.3 refuses a client certificate only after the handshake
		}
		for errors.Unwrap(err) != nil || len(joined(err)) > 0 { // pgconn's wrappers name the placeholders
			if all := joined(err); len(all) > 0 {
				err = all[0]
			} else {
				err = errors.Unwrap(err)
			}
		}
	}
	return abi.Errorf(kind, "cannot log in to %s as %q: %w", s.options.Address, s.options.User, err)
}

func joined(err error) []error {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		return several.Unwrap()
	}
	return nil
}

func (s *Session) dial(ctx context.Context, secure bool) (net.Conn, error) {
	socket, err := sdk.Dialer{KeepAlive: s.options.KeepAlive}.DialContext(ctx, "tcp", s.options.Address)
	if err != nil || !secure {
		return socket, err
	}
	if err := s.startTLS(ctx, socket); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

func (s *Session) startTLS(ctx context.Context, socket net.Conn) error {
	o := &s.options
	answer, err := requestTLS(ctx, socket)
	switch {
	case err != nil:
		return abi.Errorf(abi.Retryable, "cannot connect to %s: %w", o.Address, err)
	case answer == 'N' && o.SSLMode == "prefer":
		return nil
	case answer == 'N':
		return abi.Errorf(abi.InvalidConfig, "the server at %s has TLS switched off, and ssl_mode is %s", o.Address, o.SSLMode)
	case answer == 'E':
		return abi.Errorf(abi.Retryable, "the server at %s cannot take a connection now", o.Address)
	case answer != 'S':
		return abi.Errorf(abi.InvalidConfig, "the server at %s does not answer like Postgres; check host and port", o.Address)
	}
	options := abi.TLS{Verify: abi.VerifyNone, CA: o.RootCert, Certificate: o.Certificate, Key: o.Key}
	switch {
	case o.SSLMode == "verify-full":
		options.Verify = abi.VerifyFull
	case o.SSLMode == "verify-ca" || o.RootCert != "":
		options.Verify = abi.VerifyCA
	}
	return sdk.StartTLS(ctx, socket, options)
}

// requestTLS reads exactly one byte, so that nothing sent in plain text passes for encrypted.
func requestTLS(ctx context.Context, socket net.Conn) (byte, error) {
	deadline, _ := ctx.Deadline()
	if err := socket.SetDeadline(deadline); err != nil {
		return 0, err
	}
	if _, err := socket.Write([]byte{0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f}); err != nil {
		return 0, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(socket, answer[:]); err != nil {
		return 0, fmt.Errorf("no answer to the request for TLS: %w", err)
	}
	return answer[0], socket.SetDeadline(time.Time{})
}
