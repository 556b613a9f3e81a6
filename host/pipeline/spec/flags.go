package spec

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Catalog is the connectors that flags can name.
type Catalog struct {
	Sources []source.Kind
	// Common declares the properties of every sink.
	Common []abi.Property
	// Sink returns the manifest of the connector that a sink's properties select.
	Sink func(properties map[string]string) (*abi.Manifest, error)
}

// FromFlags makes a pipeline of --from, --to and --set. Unless one is set, its name follows from what is
// read and where it goes, so that the same command goes on where it stopped, whatever else has changed.
func (c Catalog) FromFlags(from, to string, set map[string]string) (s Spec, err error) {
	s.Own = map[string]string{}
	if s.Source, err = c.from(from); err != nil {
		return s, fmt.Errorf("--from: %w", err)
	}
	if s.Sink, err = c.to(to, set); err != nil {
		return s, fmt.Errorf("--to: %w", err)
	}
	kind, err := source.Named(c.Sources, s.Source["connector"])
	if err != nil {
		return s, err
	}
	m, err := c.Sink(merged(set, s.Sink))
	if err != nil {
		return s, err
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if err := s.place(name, set[name], kind.Properties, slices.Concat(m.Properties, c.Common)); err != nil {
			return s, err
		}
	}
	read, written := mainNames(kind.Properties, s.Source), mainNames(m.Properties, s.Sink)
	subject := nameFrom(cmp.Or(read["topic"], read["table.name"], stem(read["path"])))
	if table, ok := manifest.Find(m.Properties, "table"); ok && written[table.Name] == "" && read["table.name"] == "" && subject != "" {
		s.Sink[table.Name], written[table.Name] = subject, subject
	}
	if _, ok := manifest.Find(m.Properties, createTable); ok && written[createTable] == "" {
		s.Sink[createTable] = "true"
	}
	if s.Name == "" {
		s.Name = fmt.Sprintf("%s-%.4x", cmp.Or(subject, kind.Name), sha256.Sum256([]byte(places(kind, read, m, written))))
	}
	return s, nil
}

const createTable = "create_table_if_not_exists"

func merged(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func (c Catalog) from(text string) (map[string]string, error) {
	if _, err := source.Named(c.Sources, text); err == nil {
		return map[string]string{"connector": text}, nil
	}
	switch scheme, _, isURL := strings.Cut(text, "://"); {
	case !isURL || scheme == "file":
		return map[string]string{"connector": "file", "path": strings.TrimPrefix(text, "file://")}, nil
	case scheme == "kafka":
		return topic(text)
	case scheme == "postgres" || scheme == "postgresql":
		return database(text, "postgres-cdc")
	case scheme == "risingwave":
		return database(text, scheme)
	default:
		return nil, invalid("a URL that starts with %.40q is no source; give a path, or a URL of postgres, kafka or risingwave", scheme+"://")
	}
}

func (c Catalog) to(text string, set map[string]string) (map[string]string, error) {
	scheme, _, isURL := strings.Cut(text, "://")
	switch {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return database(text, "postgres")
	case isURL && (scheme == "mysql" || scheme == "mariadb"):
		return database(text, "mysql")
	case isURL && scheme == "kafka":
		return topic(text)
	case isURL && scheme == "s3":
		return bucket(text, set)
	case isURL && (scheme == "redis" || scheme == "rediss"):
		return map[string]string{"connector": "redis", "redis.url": text}, nil
	case isURL && (scheme == "http" || scheme == "https"):
		return map[string]string{"connector": "http", "url": text}, nil
	case isURL && scheme != "file":
		return nil, invalid("a URL that starts with %.40q is no target; give a folder, a connector's name, or a URL of postgres, mysql, kafka, redis, s3 or http", scheme+"://")
	}
	named := map[string]string{"connector": text}
	if _, err := c.Sink(merged(set, named)); err == nil {
		return named, nil
	} else if registry.IsPath(text) || !strings.Contains(text, "/") && (strings.Contains(text, "@") || !errors.Is(err, registry.ErrNoName)) {
		return nil, err
	}
	if info, err := os.Stat(text); err != nil || !info.IsDir() {
		if err := notAFile(text); err != nil {
			return nil, err
		}
	}
	return map[string]string{"connector": "fs", "fs.path": text}, nil
}

func notAFile(folder string) error {
	if slices.Contains([]string{".csv", ".json", ".jsonl", ".tsv", ".parquet"}, filepath.Ext(folder)) {
		return invalid("%s looks like a file, and rows go into a folder of files; name a folder, with --set sink.encode=csv for CSV or sink.encode=parquet for Parquet", folder)
	}
	return nil
}

// topic reads kafka://BROKERS/TOPIC into names that the source and the sink both take.
func topic(text string) (map[string]string, error) {
	address, query, _ := strings.Cut(text[len("kafka://"):], "?")
	brokers, name, _ := strings.Cut(address, "/")
	return withQuery(query, "connector", "kafka", "properties.bootstrap.server", brokers, "topic", name)
}

// database reads SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?table=NAME into names that sources and the
// sink all take.
func database(text, connector string) (map[string]string, error) {
	u, err := url.Parse(text)
	if err != nil { // which quotes the password
		return nil, invalid("the URL must look like SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?table=NAME, with %%XX for special characters")
	}
	password, _ := u.User.Password()
	if strings.HasPrefix(connector, "postgres") {
		password = cmp.Or(password, os.Getenv("PGPASSWORD"))
	}
	p, err := withQuery(u.RawQuery, "connector", connector, "host", u.Hostname(), "port", u.Port(),
		"user", u.User.Username(), "password", password, "database", strings.TrimPrefix(u.Path, "/"))
	for usual, own := range map[string]string{"sslmode": "ssl_mode", "sslrootcert": "ssl.root.cert", "table": "table.name"} {
		if value, ok := p[usual]; ok {
			p[own] = value
			delete(p, usual)
		}
	}
	return p, err
}

// withQuery returns the pairs that have a value, and a URL's parameters.
func withQuery(query string, pairs ...string) (map[string]string, error) {
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return nil, invalid("the URL's parameters must look like NAME=VALUE&NAME=VALUE, with %%XX for special characters")
	}
	p := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			p[pair[0]] = pair[1]
		}
	}
	for name, values := range parameters {
		p[name] = strings.Join(values, ",")
	}
	return p, nil
}

// place gives a --set to the end that has such a property.
func (s *Spec) place(name, value string, ofSource, ofSink []abi.Property) error {
	_, own := manifest.Find(Declared, name)
	_, read := manifest.Find(ofSource, name)
	_, written := manifest.Find(ofSink, name)
	switch {
	case own || name == "name" || strings.HasPrefix(name, "source.") || strings.HasPrefix(name, "sink."):
	case written && name == "path" && s.Source[name] != "": // --from has given the source's
		name = "sink." + name
	case read && written:
		return invalid("--set %s: the source and the sink both have that property; write source.%[1]s or sink.%[1]s", name)
	case read:
		name = "source." + name
	case written:
		name = "sink." + name
	default:
		_, err := manifest.Resolve(slices.Concat(Declared, ofSource, ofSink), map[string]string{name: value}, nil)
		return fmt.Errorf("--set: %w", err)
	}
	if property, ok := strings.CutPrefix(name, "source."); ok {
		unset(s.Source, ofSource, property)
	} else if property, ok := strings.CutPrefix(name, "sink."); ok {
		unset(s.Sink, ofSink, property)
	}
	s.Set(name, value)
	return nil
}

// unset removes what a URL has said of a property, under any of its spellings.
func unset(given map[string]string, declared []abi.Property, name string) {
	p, _ := manifest.Find(declared, name)
	for _, spelling := range append([]string{p.Name}, p.Aliases...) {
		delete(given, spelling)
	}
}

func mainNames(declared []abi.Property, given map[string]string) map[string]string {
	main := map[string]string{}
	for name, value := range given {
		if p, ok := manifest.Find(declared, name); ok {
			main[p.Name] = value
		}
	}
	return main
}

// isPlace is as abi.Property.Place says.
func isPlace(m *abi.Manifest, p abi.Property) bool {
	if slices.ContainsFunc(m.Properties, func(p abi.Property) bool { return p.Place }) {
		return p.Place
	}
	return p.Type == abi.AddressProperty || p.Type == abi.FolderProperty || p.Type == abi.LocationProperty || p.Required && !p.Secret
}

// places spells the two ends. Whatever is left out of it can change without rows being loaded again.
func places(kind source.Kind, read map[string]string, m *abi.Manifest, written map[string]string) string {
	absolute := func(path string) string {
		if abs, err := filepath.Abs(strings.TrimPrefix(path, "file://")); err == nil && path != "-" {
			return abs
		}
		return path
	}
	parts := []string{kind.Name, m.Name}
	for _, name := range kind.Place {
		p, _ := manifest.Find(kind.Properties, name)
		value := cmp.Or(read[name], p.Default)
		if slices.Contains(kind.Paths, name) {
			value = absolute(value)
		}
		parts = append(parts, "source "+name+"="+loopback.Replace(value))
	}
	for name, value := range written {
		switch p, _ := manifest.Find(m.Properties, name); {
		case !isPlace(m, p):
		case manifest.IsFolder(p, value):
			parts = append(parts, name+"="+absolute(value))
		case name == "schema" && value == "public", name == "port" && slices.ContainsFunc(m.Properties, func(address abi.Property) bool { return fmt.Sprint(address.Port) == value }):
		case p.Type == abi.AddressProperty:
			parts = append(parts, name+"="+loopback.Replace(credentials.ReplaceAllString(value, "")))
		default:
			parts = append(parts, name+"="+value)
		}
	}
	slices.Sort(parts[2:])
	return strings.Join(parts, "\n")
}

var (
	loopback    = strings.NewReplacer("localhost", "127.0.0.1")
	credentials = regexp.MustCompile(`[^/]*@|\?.*`)
	notInNames  = regexp.MustCompile(`[^\pL\pN_]+`)
)

// stem returns a file's name without its extensions, or that of the folder in which a glob looks.
func stem(path string) string {
	for strings.ContainsAny(filepath.Base(path), "*?") {
		path = filepath.Dir(path)
	}
	name := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// nameFrom makes text fit to name a pipeline, and a table.
func nameFrom(text string) string {
	name := strings.Trim(notInNames.ReplaceAllString(text, "_"), "_")
	return strings.ToValidUTF8(name[:min(len(name), 60)], "")
}
