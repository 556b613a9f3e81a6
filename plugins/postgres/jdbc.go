package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// No error in this file quotes the URL: a password that was not escaped can end up in any part.

// tuningParameters are those of the JDBC driver that change neither where rows go nor how safely.
var tuningParameters = []string{
	"adaptivefetch", "assumeminserverversion", "autosave", "binarytransfer", "cancelsignaltimeout", "charset",
	"characterencoding", "defaultrowfetchsize", "loggerlevel", "logintimeout", "logunclosedconnections",
	"preferquerymode", "preparedstatementcachequeries", "preparedstatementcachesizemib", "preparethreshold",
	"receivebuffersize", "rewritebatchedinserts", "sendbuffersize", "sockettimeout", "stringtype", "targetservertype",
	"tcpkeepalive", "tcpnodelay", "useunicode",
}

// takeURL fills the config from jdbc.url. A property that says something else is an error.
func (c *config) takeURL() error {
	u, err := parseJDBC(c.URL)
	if err != nil {
		return err
	}
	for _, both := range []struct {
		name     string
		property *string
		inURL    string
	}{
		{"host", &c.Host, u.Host}, {"port", &c.Port, u.Port}, {"database", &c.Database, u.Database},
		{"user", &c.User, u.User}, {"password", &c.Password, u.Password}, {"ssl_mode", &c.SSLMode, u.SSLMode},
	} {
		if *both.property != "" && both.inURL != "" && *both.property != both.inURL {
			return fmt.Errorf("it disagrees with property %q; give only one of them", both.name)
		}
		*both.property = cmp.Or(*both.property, both.inURL)
	}
	c.Host, c.Database, c.Schema = cmp.Or(c.Host, "localhost"), cmp.Or(c.Database, c.User), cmp.Or(c.Schema, u.Schema)
	c.applicationName, c.connectTimeout = u.applicationName, u.connectTimeout
	return nil
}

func parseJDBC(text string) (*config, error) {
	rest, ok := strings.CutPrefix(text, "jdbc:postgresql:")
	if !ok {
		return nil, errors.New(`it must start with "jdbc:postgresql:"`)
	}
	u := &config{}
	path, query, _ := strings.Cut(rest, "?")
	if strings.ContainsAny(path, "@=;") {
		return nil, errors.New("it must look like jdbc:postgresql://HOST:PORT/DATABASE?user=NAME&password=SECRET")
	}
	if server, ok := strings.CutPrefix(path, "//"); ok {
		server, path, _ = strings.Cut(server, "/")
		if err := u.takeServer(server); err != nil {
			return nil, err
		}
	} else if path == "/" {
		path = ""
	}
	var err error
	if u.Database, err = url.QueryUnescape(path); err != nil {
		return nil, errors.New("the database has a % that is not followed by two hex digits")
	}
	return u, u.takeParameters(query)
}

func (c *config) takeServer(server string) error {
	if strings.Contains(server, ",") {
		return errors.New("it names several servers, and the connector takes one")
	}
	c.Host = server
	if colon := strings.LastIndexByte(server, ':'); colon > strings.LastIndexByte(server, ']') {
		port, err := strconv.ParseUint(server[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return errors.New("the port must be a number from 1 to 65535")
		}
		c.Host, c.Port = server[:colon], strconv.FormatUint(port, 10)
	}
	c.Host = strings.TrimSuffix(strings.TrimPrefix(c.Host, "["), "]")
	return nil
}

func (c *config) takeParameters(query string) error {
	ssl, unverified := false, false
	for n, parameter := range strings.Split(query, "&") {
		name, escaped, _ := strings.Cut(parameter, "=")
		value, err := url.QueryUnescape(escaped)
		if err != nil {
			return fmt.Errorf("parameter number %d has a %% that is not followed by two hex digits", n+1)
		}
		switch name = strings.ToLower(name); {
		case parameter == "" || slices.Contains(tuningParameters, name):
		case name == "user":
			c.User = value
		case name == "password":
			c.Password = value
		case name == "applicationname":
			c.applicationName = value
		case name == "currentschema":
			c.Schema = firstSchema(value)
		case name == "connecttimeout":
			seconds, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return errors.New("connectTimeout must be a number of seconds")
			}
			c.connectTimeout = time.Duration(seconds) * time.Second
		case name == "ssl":
			if ssl = value == "" || strings.EqualFold(value, "true"); !ssl && !strings.EqualFold(value, "false") {
				return errors.New("ssl must be true or false")
			}
		case name == "sslmode":
			c.SSLMode = strings.ToLower(value)
			if !slices.Contains([]string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}, c.SSLMode) {
				return errors.New("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
			}
		case name == "sslfactory" && value == "org.postgresql.ssl.NonValidatingFactory":
			unverified = true
		case name == "sslfactory" && value == "org.postgresql.ssl.DefaultJavaSSLFactory":
		case name == "sslrootcert" || name == "sslcert" || name == "sslkey":
			return fmt.Errorf("%s names a file; use the properties ssl.root.cert, ssl.cert and ssl.key", name)
		default:
			return fmt.Errorf("parameter number %d is not supported; remove it, or if it is part of the password, write & as %%26", n+1)
		}
	}
	if ssl && c.SSLMode == "" {
		if c.SSLMode = "verify-full"; unverified {
			c.SSLMode = "require"
		}
	}
	return nil
}

// firstSchema reads the first name of a search path, where only quotes keep upper case.
func firstSchema(path string) string {
	path = strings.TrimSpace(path)
	if !strings.HasPrefix(path, `"`) {
		name, _, _ := strings.Cut(path, ",")
		return strings.Map(func(r rune) rune {
			if 'A' <= r && r <= 'Z' {
				return r + 'a' - 'A'
			}
			return r
		}, strings.TrimSpace(name))
	}
	var name strings.Builder
	for i := 1; i < len(path); i++ {
		if path[i] == '"' {
			if i++; i == len(path) || path[i] != '"' {
				break
			}
		}
		name.WriteByte(path[i])
	}
	return name.String()
}
