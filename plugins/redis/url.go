package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// No error in this file quotes a URL, since a password that was not escaped can end up in any part of it.

// access is what a URL says besides its address.
type access struct {
	user, password string
	database       int
	tls, insecure  bool
}

// parseURLs reads redis.url, which for a cluster is a JSON array.
func parseURLs(text string) (addresses []string, common access, cluster bool, err error) {
	texts := []string{strings.TrimSpace(text)}
	if cluster = strings.HasPrefix(texts[0], "["); cluster && (json.Unmarshal([]byte(text), &texts) != nil || len(texts) == 0) {
		return nil, common, true, errors.New(`for a cluster it must be a JSON array of URLs, such as ["redis://a:6379/", "redis://b:6379/"]`)
	}
	for i, text := range texts {
		address, own, err := parseURL(text)
		switch {
		case err != nil && cluster:
			return nil, common, true, fmt.Errorf("URL number %d: %w", i+1, err)
		case err != nil:
			return nil, common, false, err
		case i > 0 && own != common:
			return nil, common, true, errors.New("the URLs of a cluster may differ only in host and port")
		case cluster && own.database != 0:
			return nil, common, true, errors.New("a cluster has only database 0")
		}
		addresses, common = append(addresses, address), own
	}
	return addresses, common, cluster, nil
}

func parseURL(text string) (address string, a access, err error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || strings.ContainsAny(u.Hostname(), ",[]") {
		return "", a, errors.New("it must look like redis://USER:PASSWORD@HOST:PORT/DATABASE, or start with rediss:// for TLS; percent-encode the password, or use the property password")
	}
	port, portErr := strconv.ParseUint(cmp.Or(u.Port(), "6379"), 10, 16)
	database, databaseErr := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 31)
	a = access{user: u.User.Username(), database: int(database), tls: u.Scheme == "rediss", insecure: u.Fragment == "insecure"}
	a.password, _ = u.User.Password()
	switch {
	case portErr != nil || port == 0:
		err = errors.New("the port must be from 1 to 65535")
	case databaseErr != nil:
		err = errors.New("the path must be the number of a database")
	case u.RawQuery != "" && u.RawQuery != "protocol=resp2" && u.RawQuery != "protocol=resp3":
		err = errors.New("it takes no parameters")
	case u.Fragment != "" && (!a.insecure || !a.tls):
		err = errors.New("the only fragment is #insecure, after rediss://")
	}
	return net.JoinHostPort(u.Hostname(), strconv.Itoa(int(port))), a, err
}
