package main

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/keepalive"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

// config holds the properties that connector.yaml describes.
type config struct {
	Host     string `prop:"host"`
	Port     string `prop:"port"`
	User     string `prop:"user"`
	Password string `prop:"password"`
	Database string `prop:"database"`
	Schema   string `prop:"schema"`
	Table    string `prop:"table"`
	URL      string `prop:"jdbc.url"`

	SSLMode  string `prop:"ssl_mode"`
	RootCert string `prop:"ssl.root.cert"`
	Cert     string `prop:"ssl.cert"`
	Key      string `prop:"ssl.key"`

	CreateTable      bool          `prop:"create_table_if_not_exists"`
	StagingSchema    string        `prop:"staging.schema"`
	ZeroBytes        string        `prop:"zero_bytes"`
	StatementTimeout time.Duration `prop:"statement_timeout"`
	IdleTimeout      time.Duration `prop:"idle_in_transaction_timeout"`

	keepalive.Properties

	applicationName string
	connectTimeout  time.Duration
}

func readConfig(sink *sdk.Sink) (*config, error) {
	c := &config{}
	if err := sink.Decode(c); err != nil {
		return nil, err
	}
	if c.URL != "" {
		if err := c.takeURL(); err != nil {
			return nil, abi.Errorf(abi.InvalidConfig, "property \"jdbc.url\": %w", err)
		}
	}
	c.Host = strings.TrimSuffix(strings.TrimPrefix(c.Host, "["), "]")
	c.Port, c.Schema, c.SSLMode = cmp.Or(c.Port, "5432"), cmp.Or(c.Schema, "public"), cmp.Or(c.SSLMode, "prefer")
	problem := ""
	switch {
	case c.Host == "":
		problem = `property "host" is required, or "jdbc.url"`
	case strings.ContainsAny(c.Host, "/@,") || strings.Count(c.Host, ":") == 1:
		problem = `property "host" must be one name or IP address, without a port; the connector has TCP only`
	case c.User == "":
		problem = `property "user" is required`
	case c.Database == "":
		problem = `property "database" is required`
	case strings.ContainsRune(c.User+c.Password+c.Database+c.applicationName, 0):
		problem = "user, password and database cannot have a zero byte"
	case c.SSLMode == "verify-ca" && c.RootCert == "":
		problem = `ssl_mode verify-ca needs property "ssl.root.cert", since anyone can get a certificate from a public CA`
	case (c.Cert == "") != (c.Key == ""):
		problem = `properties "ssl.cert" and "ssl.key" go together`
	default:
		return c, nil
	}
	return nil, abi.Errorf(abi.InvalidConfig, "%s", problem)
}

func (c *config) sessionOptions() session.Options {
	return session.Options{
		Address: net.JoinHostPort(c.Host, c.Port), User: c.User, Password: c.Password, Database: c.Database,
		ApplicationName: cmp.Or(c.applicationName, "sinkhost"),
		SSLMode:         c.SSLMode, RootCert: c.RootCert, Certificate: c.Cert, Key: c.Key,
		ConnectTimeout: cmp.Or(c.connectTimeout, 30*time.Second), StatementTimeout: c.StatementTimeout, IdleTimeout: c.IdleTimeout,
		KeepAlive: c.KeepAlive(),
	}
}
