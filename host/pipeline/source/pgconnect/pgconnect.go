// Package pgconnect connects the sources that speak Postgres's protocol.
package pgconnect

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/internal/transport"
)

// Properties declares what Connect reads.
func Properties(defaultPort string) []abi.Property {
	return []abi.Property{
		{Name: "hostname", Aliases: []string{"host"}, Type: abi.AddressProperty, Required: true, Description: "The server's name or IP address."},
		{Name: "port", Type: abi.IntProperty, Default: defaultPort, Min: new(int64(1)), Max: new(int64(65535)), Description: "The server's port."},
		{Name: "username", Aliases: []string{"user"}, Required: true, Description: "The role to log in as."},
		{Name: "password", Secret: true, Description: "The role's password."},
		{Name: "database.name", Aliases: []string{"database"}, Required: true, Description: "The database."},
		{Name: "schema.name", Aliases: []string{"schema"}, Default: "public", Description: "The schema, as written."},
		{Name: "ssl.mode", Aliases: []string{"ssl_mode"}, Default: "preferred",
			Values:      []string{"disabled", "disable", "preferred", "prefer", "required", "require", "verify-ca", "verify-full"},
			Description: "Whether TLS is used and how the server is checked, as in libpq."},
		{Name: "ssl.root.cert", Type: abi.PEMProperty, Description: "The CA of the server's certificate. Required for verify-ca; without it, verify-full trusts the machine's CAs."},
		{Name: "ssl.cert", Type: abi.PEMProperty, Description: "A client certificate."},
		{Name: "ssl.key", Type: abi.PEMProperty, Secret: true, Description: "The client certificate's key, not encrypted."},
	}
}

// Place is the part of source.Kind.Place that names a server and a schema.
var Place = []string{"hostname", "port", "database.name", "schema.name"}

const (
	connectTimeout = 30 * time.Second
	// maxMessage bounds one row as the server sends it.
	maxMessage = 256 << 20
)

// Connect opens a session with the given settings. Nothing in the host's environment or home folder
// has a say, since the properties may be a tenant's.
func Connect(ctx context.Context, env *source.Env, settings map[string]string) (*pgconn.PgConn, error) {
	p := env.Properties
	switch {
	case strings.ContainsRune(p["username"]+p["password"]+p["database.name"], 0):
		return nil, abi.Errorf(abi.InvalidConfig, "the source's username, password and database.name cannot have a zero byte")
	case p["ssl.mode"] == "verify-ca" && p["ssl.root.cert"] == "":
		return nil, source.Bad("ssl.root.cert", "verify-ca needs it, since anyone can get a certificate from a public CA")
	}
	config, err := pgconn.ParseConfig("host=source port=1 user=source sslmode=disable sslrootcert='' sslnegotiation=postgres passfile='' target_session_attrs=any")
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "the PG variables in sinkhost's environment: %w", err)
	}
	address := net.JoinHostPort(strings.Trim(p["hostname"], "[]"), p["port"])
	config.User, config.Password, config.Database = p["username"], p["password"], p["database.name"]
	config.RuntimeParams = map[string]string{"application_name": ApplicationName(env)}
	maps.Copy(config.RuntimeParams, settings)
	config.ConnectTimeout = connectTimeout
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	var dialErr error
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := dial(ctx, env, address)
		if dialErr == nil {
			dialErr = err
		}
		if err != nil {
			return nil, err
		}
		return &charged{Conn: conn, held: env.Account.Hold(quota.Memory)}, nil
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		frontend := pgproto3.NewFrontend(r, w)
		frontend.SetMaxBodyLen(maxMessage)
		return frontend
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		return conn, nil
	} else if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, Explain("the source at "+address, failure)
	} else if dialErr != nil {
		return nil, dialErr
	}
	return nil, Explain("cannot connect to the source at "+address, cmp.Or(errors.Unwrap(err), err))
}

// ApplicationName is how the pipeline's sessions are listed at the server.
func ApplicationName(env *source.Env) string { return "sinkhost " + env.ID }

// dial asks for TLS itself, so that certificates are checked as they are for connectors.
func dial(ctx context.Context, env *source.Env, address string) (net.Conn, error) {
	p := env.Properties
	conn, err := env.Dial(ctx, address)
	if err != nil || strings.HasPrefix(p["ssl.mode"], "disable") {
		return conn, err
	}
	_ = conn.SetDeadline(time.Now().Add(connectTimeout))
	request, _ := (&pgproto3.SSLRequest{}).Encode(nil)
	var answer [1]byte
	if _, err = conn.Write(request); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	_ = conn.SetDeadline(time.Time{})
	switch {
	case err != nil:
		err = abi.Errorf(abi.Retryable, "cannot connect to %s: %w", address, err)
	case answer[0] == 'N' && strings.HasPrefix(p["ssl.mode"], "prefer"):
		return conn, nil
	case answer[0] != 'S':
		err = source.Bad("ssl.mode", "it is %s, and %s offers no TLS or is no such server", p["ssl.mode"], address)
	default:
		options := abi.TLS{Verify: abi.VerifyNone, CA: p["ssl.root.cert"], Certificate: p["ssl.cert"], Key: p["ssl.key"]}
		if p["ssl.mode"] == "verify-full" {
			options.Verify = abi.VerifyFull
		} else if options.CA != "" {
			options.Verify = abi.VerifyCA
		}
		var secure net.Conn
		if secure, err = transport.Handshake(ctx, conn, address, options); err == nil {
			return secure, nil
		}
	}
	_ = conn.Close()
	return nil, err
}

// Close ends a session without waiting long for a server that has gone.
func Close(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
	<-conn.CleanupDone()
}

// passing are the starts of the SQLSTATEs that say nothing against trying again.
var passing = []string{"08", "40", "53", "55006", "55P03", "57"}

// Explain gives a session's error its kind, and says what was being done. It leaves nil, and an error
// that has a kind, as they are.
func Explain(doing string, err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	if _, explained := errors.AsType[*abi.Error](err); explained || err == nil {
		return err
	} else if _, huge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); huge {
		return abi.Errorf(abi.BadData, "%s: a row is above the limit of %d MiB", doing, maxMessage>>20)
	} else if !fromServer {
		return abi.Errorf(abi.Retryable, "%s: %w", doing, err)
	}
	kind := abi.TargetMismatch
	for _, code := range passing {
		if strings.HasPrefix(failure.Code, code) {
			kind = abi.Retryable
		}
	}
	if failure.Detail != "" {
		return abi.Errorf(kind, "%s: %w. %s", doing, failure, failure.Detail)
	}
	return abi.Errorf(kind, "%s: %w", doing, failure)
}

// Quote spells a name, or one with its schema, as SQL.
func Quote(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}
