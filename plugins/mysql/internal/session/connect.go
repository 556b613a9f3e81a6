package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// Options says how to reach the server.
type Options struct {
	Address, User, Password string
	// TLS is nil to never use it. With TLSOptional, a server that offers none is accepted.
	TLS         *abi.TLS
	TLSOptional bool
	KeepAlive   *abi.KeepAlive

	// StatementTimeout is 0 for none. IdleTimeout bounds the pauses within a transaction.
	ConnectTimeout, StatementTimeout, IdleTimeout time.Duration
}

// Server is what differs between servers.
type Server struct {
	MariaDB bool
	// MaxPacket is max_allowed_packet, which also bounds one value.
	MaxPacket int
}

// settings override whatever of the server's defaults could change or skip a row. Without autocommit, no
// statement can slip out of a transaction that the server has rolled back by itself.
const settings = `SET NAMES utf8mb4, autocommit = 0, completion_type = 0, time_zone = '+00:00', lc_messages = 'en_US',
	sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
	unique_checks = 1, sql_safe_updates = 0, sql_select_limit = 18446744073709551615, lock_wait_timeout = 60`

// driverConn is the driver's connection, used without database/sql: a pool would repeat statements on
// its own, and converts every argument again.
type driverConn interface {
	driver.Conn
	driver.Validator
	driver.ExecerContext
	driver.QueryerContext
}

// conn is a connection that is logged in.
type conn struct {
	driverConn
	Server
	statements map[string]driver.Stmt
	log        *lastLogged
}

// lastLogged keeps the cause of a lost connection, which the driver logs and does not return.
type lastLogged struct{ cause error }

func (l *lastLogged) Print(values ...any) {
	for _, value := range values {
		if err, ok := value.(error); ok {
			l.cause = err
		}
	}
}

func (l *lastLogged) explain(err error) error {
	if l.cause != nil && (errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)) {
		return l.cause
	}
	return err
}

func (s *Session) connect(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, s.options.ConnectTimeout)
	defer cancel()
	socket, err := sdk.Dialer{KeepAlive: s.options.KeepAlive}.DialContext(limited, "tcp", s.options.Address)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(limited, func() { _ = socket.Close() })
	defer stop()
	c, err := s.options.logIn(&loginConn{Conn: socket, ctx: limited})
	if err == nil {
		s.conn = c
		err = s.setUp(&Tx{conn: c, ctx: ctx, address: s.options.Address})
	}
	if err == nil {
		return nil
	}
	_ = socket.Close()
	_ = s.Close()
	if limited.Err() != nil {
		return abi.Errorf(abi.Retryable, "cannot log in to %s within %s", s.options.Address, s.options.ConnectTimeout)
	}
	return abi.Errorf(loginKind(err), "cannot log in to %s: %w", s.options.Address, err)
}

func (o Options) logIn(socket *loginConn) (*conn, error) {
	offersTLS, refused, err := socket.greet()
	switch {
	case err != nil:
		return nil, err
	case offersTLS:
		socket.tls = o.TLS
	case o.TLS != nil && !o.TLSOptional && !refused:
		return nil, abi.Errorf(abi.InvalidConfig, "the server offers no TLS, which ssl_mode asks for")
	}
	log, config := &lastLogged{}, mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Addr, config.Logger = o.User, o.Password, "tcp", o.Address, log
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	config.ReadTimeout, config.WriteTimeout = o.StatementTimeout, o.StatementTimeout
	config.MaxAllowedPacket, config.ClientFoundRows = 0, true
	if socket.tls != nil {
		// Over TLS, caching_sha2_password wants the password itself. The driver sends that on a Unix
		// socket too, which is the only way to tell it that the transport is safe.
		config.Net = "unix"
		config.AllowCleartextPasswords = socket.tls.Verify != abi.VerifyNone
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(context.Background())
	if socket.tlsErr != nil {
		return nil, socket.tlsErr
	} else if err != nil {
		return nil, log.explain(err)
	}
	return &conn{driverConn: opened.(driverConn), statements: map[string]driver.Stmt{}, log: log}, nil
}

func (s *Session) setUp(tx *Tx) error {
	if _, err := tx.Exec(settings); err != nil {
		return err
	}
	rows, err := tx.Query("SELECT @@version, @@max_allowed_packet, @@innodb_flush_log_at_trx_commit, @@log_bin AND @@binlog_format = 'STATEMENT'")
	if err != nil {
		return err
	}
	version, maxPacket, flush, logsStatements := rows[0][0], rows[0][1], rows[0][2], rows[0][3] == "1"
	s.conn.MariaDB = strings.Contains(version, "MariaDB")
	if s.conn.MaxPacket, err = strconv.Atoi(maxPacket); err != nil {
		return fmt.Errorf("max_allowed_packet: %w", err)
	}
	if (flush == "0" || flush == "2") && !s.warned {
		s.warned = true
		slog.Warn("a crash of the server can lose committed rows, since innodb_flush_log_at_trx_commit is " + flush)
	}
	// READ COMMITTED takes no gap locks, on which parallel writers would deadlock, but cannot be logged as statements.
	level := "READ COMMITTED"
	if logsStatements {
		level = "REPEATABLE READ"
	}
	_, err = tx.Exec("SET SESSION TRANSACTION ISOLATION LEVEL " + level)
	return err
}
