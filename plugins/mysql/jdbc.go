package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// No error in this file quotes the URL, since a password that was not escaped can end up in any part of it.

// harmless lists the drivers' parameters that change neither where rows go, nor their values, nor how safely.
var harmless = strings.Fields(`allowmultiqueries allowpublickeyretrieval autoreconnect cacheprepstmts cacheresultsetmetadata cacheserverconfiguration
	characterencoding charactersetresults defaultfetchsize elidesetautocommits maintaintimestats permitmysqlscheme prepstmtcachesize
	prepstmtcachesqllimit rewritebatchedstatements sockettimeout tcpkeepalive tcpnodelay tinyint1isbit usebulkstmts usecompression
	usecursorfetch uselegacydatetimecode uselocalsessionstate useserverprepstmts useunicode zerodatetimebehavior`)

// sslModes has the values of sslMode in MySQL's driver and in MariaDB's.
var sslModes = map[string]string{
	"disabled": "disable", "preferred": "prefer", "required": "require", "verify_ca": "verify-ca", "verify_identity": "verify-full",
	"disable": "disable", "trust": "require", "verify-ca": "verify-ca", "verify-full": "verify-full",
}

// takeURL adds what a JDBC URL says. A property that says something else is an error.
func (l *login) takeURL(text string) error {
	from, err := parseJDBC(text)
	if err != nil {
		return err
	}
	merge := func(name string, property *string, value string) {
		if *property == "" {
			*property = value
		} else if value != "" && value != *property {
			err = fmt.Errorf("property %q says something else; give only one of the two", name)
		}
	}
	merge("host", &l.Host, from.Host)
	merge("port", &l.Port, from.Port)
	merge("user", &l.User, from.User)
	merge("password", &l.Password, from.Password)
	merge("database", &l.Database, from.Database)
	merge("ssl_mode", &l.SSLMode, from.SSLMode)
	l.connectTimeout = from.connectTimeout
	return err
}

func parseJDBC(text string) (l login, err error) {
	server, query, _ := strings.Cut(text, "?")
	u, err := url.Parse(strings.TrimPrefix(server, "jdbc:"))
	switch {
	case strings.ContainsAny(server, ",()"):
		return l, errors.New("it must name one server, as HOST:PORT")
	case err != nil || !strings.HasPrefix(server, "jdbc:") || u.Scheme != "mysql" && u.Scheme != "mariadb" || u.Hostname() == "" || strings.ContainsAny(server, "@#=;"):
		return l, errors.New("it must look like jdbc:mysql://HOST:PORT/DATABASE?user=NAME&password=SECRET, or start with jdbc:mariadb://")
	}
	l.Host, l.Database = u.Hostname(), strings.TrimPrefix(u.Path, "/")
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return l, errors.New("its port is not from 1 to 65535")
		}
		l.Port = strconv.Itoa(int(port))
	}
	flags := map[string]bool{}
	for n, pair := range strings.Split(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		// MariaDB's driver takes a value as it stands.
		if u.Scheme == "mysql" {
			value, err = url.QueryUnescape(value)
		}
		if err != nil {
			err = errors.New("a % must be followed by two hex digits")
		} else if pair != "" {
			err = l.takeParameter(strings.ToLower(name), value, flags)
		}
		if err != nil {
			return l, fmt.Errorf("parameter number %d: %w", n+1, err)
		}
	}
	if l.SSLMode == "" {
		l.SSLMode = legacyMode(flags, u.Scheme == "mariadb")
	}
	return l, nil
}

func (l *login) takeParameter(name, value string, flags map[string]bool) error {
	switch name {
	case "user":
		l.User = value
	case "password":
		l.Password = value
	case "sslmode":
		if l.SSLMode = sslModes[strings.ToLower(value)]; l.SSLMode == "" {
			return errors.New("sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, or one of MariaDB's")
		}
	case "usessl", "requiressl", "verifyservercertificate", "trustservercertificate":
		if flags[name] = value == "" || strings.EqualFold(value, "true"); !flags[name] && !strings.EqualFold(value, "false") {
			return fmt.Errorf("%s must be true or false", name)
		}
	case "connecttimeout":
		millis, err := strconv.ParseUint(value, 10, 31)
		if l.connectTimeout = time.Duration(millis) * time.Millisecond; err != nil {
			return errors.New("connectTimeout must be a number of milliseconds")
		}
	case "servertimezone", "connectiontimezone", "timezone":
		if value != "UTC" && value != "GMT" && value != "Etc/UTC" {
			return fmt.Errorf("%s can only be UTC, in which all times are written", name)
		}
	default:
		if !slices.Contains(harmless, name) {
			return errors.New("it is not supported; remove it, or if it is part of the password, use the property password")
		}
	}
	return nil
}

// legacyMode reads the flags that came before sslMode. Unlike the drivers, it never falls back to plain
// text once a URL has asked for TLS.
func legacyMode(flags map[string]bool, mariaDB bool) string {
	use, given := flags["usessl"]
	switch {
	case given && !use:
		return "disable"
	case flags["verifyservercertificate"]:
		return "verify-ca"
	case use && mariaDB && !flags["trustservercertificate"]:
		return "verify-full"
	case use || flags["requiressl"]:
		return "require"
	}
	return ""
}
