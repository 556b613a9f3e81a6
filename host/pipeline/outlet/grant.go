package outlet

import (
	"cmp"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// grant allows the addresses and folders that the properties name. A PEM file is read here, so that
// the connector gets nothing else in its folder.
func (t *Target) grant() error {
	for name, value := range t.Properties {
		p, _ := manifest.Find(t.manifest.Properties, name)
		switch path, names := manifest.NamesPath(p, value); {
		case strings.Contains(value, "${secret:"):
		case p.Type == abi.AddressProperty:
			t.granted.Net = append(t.granted.Net, addresses(value, cmp.Or(t.Properties["port"], t.defaultPort(p)))...)
		case p.Type == abi.PEMProperty && names:
			read, err := manifest.Resolve([]abi.Property{p}, map[string]string{name: value}, manifest.AnyFile{})
			if err != nil {
				return err
			}
			t.Properties[name] = read[p.Name]
		case names && !t.Tenant.Access().Grants.Covers(path): // a second grant would keep files from moving to the first
			t.granted.Dirs = append(t.granted.Dirs, t.folderFor(path))
		}
	}
	return nil
}

func (t *Target) defaultPort(address abi.Property) string {
	if address.Port > 0 {
		return strconv.Itoa(address.Port)
	}
	port, _ := manifest.Find(t.manifest.Properties, "port")
	return port.Default
}

// folderFor returns the folder above any placeholder. Since a granted folder is created on first use,
// a check gets the nearest one that exists.
func (t *Target) folderFor(path string) string {
	for {
		_, err := os.Stat(path)
		if !strings.Contains(path, "{table}") && !strings.Contains(path, "{schema}") && (!t.Check || err == nil) || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}

// items reads a JSON array, or a list with commas, and leaves out what follows a "?" or "#".
func items(value string) (list []string) {
	var lists []string
	if json.Unmarshal([]byte(value), &lists) != nil {
		lists = []string{value}
	}
	for _, text := range lists {
		list = append(list, strings.Split(text[:strings.IndexAny(text+"?", "?#")], ",")...)
	}
	return list
}

var schemePorts = map[string]string{"http": "80", "https": "443"}

// addresses returns the HOST:PORT of each host in a list of hosts or URLs, as far as the port is known.
func addresses(value, port string) (found []string) {
	for _, item := range items(value) {
		item, fallback := strings.TrimSpace(item), port
		if scheme, rest, isURL := strings.Cut(item, "://"); isURL {
			item, fallback = rest, cmp.Or(schemePorts[scheme], port)
		}
		item, _, _ = strings.Cut(item, "/")
		item = item[strings.LastIndexByte(item, '@')+1:]
		host, given, err := net.SplitHostPort(item)
		if err != nil {
			host, given = strings.Trim(item, "[]"), fallback
		}
		// Whatever is no plain address is for the connector to refuse, and must not become a wildcard.
		if _, err := strconv.ParseUint(given, 10, 16); err == nil && host != "" && !strings.ContainsAny(host, "* ") {
			found = append(found, net.JoinHostPort(host, given))
		}
	}
	return found
}
