package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/keepalive"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

// config holds the properties that connector.yaml describes.
type config struct {
	login
	tlsprops.Config
	keepalive.Properties
	URL    string `prop:"jdbc.url"`
	Table  string `prop:"table"`
	Schema string `prop:"schema.name"`

	CreateTable      bool          `prop:"create_table_if_not_exists"`
	StagingDatabase  string        `prop:"staging.database"`
	ExtraDigits      string        `prop:"extra_digits"`
	StatementTimeout time.Duration `prop:"statement_timeout"`
	IdleTimeout      time.Duration `prop:"idle_in_transaction_timeout"`

	session session.Options
}

// login is what both the properties and jdbc.url can say.
type login struct {
	Host     string `prop:"host"`
	Port     string `prop:"port"`
	User     string `prop:"user"`
	Password string `prop:"password"`
	Database string `prop:"database"`
	SSLMode  string `prop:"ssl_mode"`

	connectTimeout time.Duration
}

func readConfig(sink *sdk.Sink) (*config, error) {
	c := &config{}
	if err := sink.Decode(c); err != nil {
		return nil, err
	}
	err := c.check()
	if err == nil {
		err = c.chooseTLS()
	}
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	c.session.Address, c.session.User, c.session.Password = net.JoinHostPort(c.Host, cmp.Or(c.Port, "3306")), c.User, c.Password
	c.session.ConnectTimeout, c.session.StatementTimeout, c.session.IdleTimeout = cmp.Or(c.connectTimeout, 30*time.Second), c.StatementTimeout, c.IdleTimeout
	c.session.KeepAlive = c.KeepAlive()
	return c, nil
}

func (c *config) check() error {
	c.Host = strings.Trim(c.Host, "[]")
	if c.URL != "" {
		if err := c.takeURL(c.URL); err != nil {
			return fmt.Errorf(`property "jdbc.url": %w`, err)
		}
	}
	c.Database = cmp.Or(c.Database, c.Schema)
	c.StagingDatabase = cmp.Or(c.StagingDatabase, c.Database)
	switch {
	case c.Host == "":
		return errors.New(`property "host" is required, or "jdbc.url"`)
	case strings.ContainsAny(c.Host, "/@,") || strings.Count(c.Host, ":") == 1:
		return errors.New(`property "host" takes one name or IP address, and the port goes in "port"; Unix sockets are not supported`)
	case c.User == "":
		return errors.New(`property "user" is required`)
	case strings.ContainsRune(c.User+c.Password, 0):
		return errors.New("a user or a password cannot have a zero byte")
	case c.Database == "":
		return errors.New(`property "database" is required`)
	case c.Schema != "" && c.Schema != c.Database:
		return errors.New(`property "schema.name" differs from the database, and MySQL has no schemas within one; remove it`)
	}
	return cmp.Or(catalog.CheckName(c.Database), catalog.CheckName(c.Table), catalog.CheckName(c.StagingDatabase))
}

// chooseTLS never leaves a given CA unused, since whoever gives one expects the server to be checked.
func (c *config) chooseTLS() error {
	mode := c.SSLMode
	switch {
	case mode == "" && c.CA != "":
		mode = "verify-full"
	case mode == "" && c.Certificate != "":
		mode = "require"
	case mode == "verify-ca" && c.CA == "":
		return errors.New(`ssl_mode verify-ca needs property "ssl.root.cert", since a public CA gives anyone a certificate`)
	}
	optional := mode == "" || mode == "prefer"
	tls, err := c.TLS(mode != "disable" && !optional, "set ssl_mode to require, verify-ca or verify-full")
	if err != nil || mode == "disable" {
		return err
	}
	if mode != "verify-full" {
		if tls.Verify = abi.VerifyNone; c.CA != "" {
			tls.Verify = abi.VerifyCA
		}
	}
	c.session.TLS, c.session.TLSOptional = &tls, optional
	return nil
}
