package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

const sample = `
name: orders
source:
  connector: file
  columns: {id: bigint, unit price: "numeric(12,2)", note: }
  csv: {delimiter: ";"}
sink:
  <<: &server {connector: postgres, password: 007, port: 1}
  port: 5432
  table: {table}
  primary_key: [id, day]
  user:
task: {count: 3, duration: 90s}
`

func TestParse(t *testing.T) {
	specs, err := Parse([]byte(sample + "---\n"))
	want := Spec{
		Name:   "orders",
		Source: map[string]string{"connector": "file", "columns": `"id" bigint,"unit price" numeric(12,2),"note" `, "csv.delimiter": ";"},
		Sink:   map[string]string{"connector": "postgres", "password": "007", "port": "5432", "table": "{table}", "primary_key": "id,day", "user": ""},
		Own:    map[string]string{"task.count": "3", "task.duration": "90s"},
	}
	if err != nil || !reflect.DeepEqual(specs, []Spec{want}) {
		t.Fatalf("got %q, %v", specs, err)
	}
	settings, err := want.Check()
	if err != nil || settings.Tasks != 3 || settings.Parallelism != 1 || settings.Interval != time.Second || settings.TaskDuration != 90*time.Second {
		t.Fatalf("got %+v, %v", settings, err)
	}
}

func TestRefusals(t *testing.T) {
	const ends = "name: p\nsource: {connector: file}\nsink: {connector: fs}\n"
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 6 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for text, words := range map[string]string{
		"":                               "no pipeline",
		"id,name\n1,a\n":                 "--from FILE",
		"name: [":                        "line 1",
		"name: p\nsource: a.csv":         "source must hold properties",
		"name: p":                        "needs a source and a sink",
		bomb:                             "too large",
		"a: &a {b: *a}":                  "nests too deeply",
		ends + "paralelism: 2":           `"parallelism"`,
		ends + "parallelism: 0":          "parallelism",
		ends + "source.connector: kafka": "line 4: source.connector is given twice",
		ends + "task.count.min: 3\ntask.count.max: 2":       "above task.count.max",
		ends + "task.count.max: 2\nscale.up.lag: 5":         "below scale.up.lag",
		strings.Replace(ends, "name: p", "name: a/../b", 1): "the name",
	} {
		specs, err := Parse([]byte(text))
		if err == nil {
			_, err = specs[0].Check()
		}
		if abi.KindOf(err) != abi.InvalidConfig || !strings.Contains(err.Error(), words) {
			t.Errorf("%.80q: got %v, want an error with %q", text, err, words)
		}
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("SET", "a: ${SET}")
	t.Setenv("EMPTY", "")
	s := Spec{Sink: map[string]string{"all": "${SET}|${EMPTY}|${EMPTY:-b}|${NEVER_SET:-}|$${SET}|$SET|${secret:x}"}}
	if err := s.Expand(); err != nil || s.Sink["all"] != "a: ${SET}||b||${SET}|$SET|${secret:x}" {
		t.Errorf("got %q, %v", s.Sink["all"], err)
	}
}

var catalog = Catalog{
	Sources: []source.Kind{
		{Name: "file", Paths: []string{"path"}, Place: []string{"path"}, Properties: []abi.Property{{Name: "path"}, {Name: "date.order"}}},
		{Name: "postgres-cdc", Place: append(pgconnect.Place, "table.name"), Properties: append(pgconnect.Properties("5432"), abi.Property{Name: "table.name"})},
	},
	Common: []abi.Property{{Name: "primary_key"}, {Name: "on_error"}},
	Sink: func(properties map[string]string) (*abi.Manifest, error) {
		if m, err := manifest.Load(filepath.Join("../../../plugins", properties["connector"], manifest.FileName)); err == nil {
			return m, nil
		}
		return nil, registry.ErrNoName
	},
}

func fromFlags(t *testing.T, from, to string, set ...string) Spec {
	t.Helper()
	given := map[string]string{}
	for _, pair := range set {
		name, value, _ := strings.Cut(pair, "=")
		given[name] = value
	}
	s, err := catalog.FromFlags(from, to, given)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFlags(t *testing.T) {
	t.Setenv("PGPASSWORD", "")
	s := fromFlags(t, "in/my orders/*.csv.gz", "postgres://app:p%40ss@[::1]:6000/shop?sslmode=require", "date.order=dmy", "primary_key=id", "parallelism=2")
	want := Spec{
		Name: s.Name, Source: map[string]string{"connector": "file", "path": "in/my orders/*.csv.gz", "date.order": "dmy"},
		Sink: map[string]string{
			"connector": "postgres", "host": "::1", "port": "6000", "user": "app", "password": "p@ss", "database": "shop", "ssl_mode": "require",
			"table": "my_orders", createTable: "true", "primary_key": "id",
		},
		Own: map[string]string{"parallelism": "2"},
	}
	if !reflect.DeepEqual(s, want) || !strings.HasPrefix(s.Name, "my_orders-") {
		t.Errorf("got %q", s)
	}
	if _, err := catalog.FromFlags("a.csv", "out", map[string]string{"paralelism": "2"}); err == nil || !strings.Contains(err.Error(), `"parallelism"`) {
		t.Errorf("a misspelt setting: got %v", err)
	}
	for _, bad := range [][2]string{{"ftp://x", "out"}, {"a.csv", "ftp://x"}, {"a.csv", "out.csv"}, {"a.csv", "postgres://u:se cret@h"}} {
		if _, err := catalog.FromFlags(bad[0], bad[1], nil); err == nil || strings.Contains(err.Error(), "cret") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

// Another name would load the rows again, and the same one would load none into another place.
func TestNameFollowsThePlacesAlone(t *testing.T) {
	const to = "postgres://app@localhost/shop?table=t"
	name := fromFlags(t, "a.csv", to).Name
	for _, same := range []Spec{
		fromFlags(t, "./x/../a.csv", "postgres://other:secret@127.0.0.1:5432/shop?table=t&schema=public&sslmode=require", "on_error=dead-letter", "date.order=dmy", "parallelism=4"),
		fromFlags(t, "file", "postgres", "path=a.csv", "host=localhost", "database=shop", "table=t"),
	} {
		if same.Name != name {
			t.Errorf("%q has another name than %s", same, name)
		}
	}
	for _, other := range []Spec{fromFlags(t, "x/a.csv", to), fromFlags(t, "a.csv", to, "table=u"), fromFlags(t, "a.csv", to, "host=db2"), fromFlags(t, "a.csv", "out")} {
		if other.Name == name {
			t.Errorf("%q has the same name", other)
		}
	}
}

func TestURLsOfOtherTargets(t *testing.T) {
	t.Setenv("PGPASSWORD", "not for MySQL")
	for to, want := range map[string]map[string]string{
		"mariadb://app@db/shop?table=t":               {"connector": "mysql", "host": "db", "user": "app", "database": "shop", "table.name": "t", createTable: "true"},
		"kafka://a:1,b:2/orders?format=debezium":      {"connector": "kafka", "properties.bootstrap.server": "a:1,b:2", "topic": "orders", "format": "debezium"},
		"https://example.com/in?token=belongs-to-url": {"connector": "http", "url": "https://example.com/in?token=belongs-to-url"},
		"rediss://:secret@cache/2":                    {"connector": "redis", "redis.url": "rediss://:secret@cache/2"},
	} {
		if got := fromFlags(t, "a.csv", to).Sink; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %q", to, got)
		}
	}
}

func TestWhichPropertiesArePlaces(t *testing.T) {
	for _, c := range []struct {
		to, set string
		place   bool
	}{
		{"kafka://a/orders", "topic=other", true}, {"kafka://a/orders", "properties.compression.codec=lz4", false},
		{"http://a/in", "url=http://a/other", true}, {"http://a/in", "oauth2.token_url=http://b", false},
		{"mysql://app@db/shop", "database=other", true}, {"mysql://app@db/shop", "user=other", false},
		{"redis://a", "key_format=other:{id}", true},
		{"cassandra", "cassandra.keyspace=other", true}, {"cassandra", "cassandra.table=a", false}, {"elasticsearch", "index=other", true},
		{"out", "fs.path=other", true}, {"out", "max_row_count=1", false},
	} {
		if moved := fromFlags(t, "a.csv", c.to).Name != fromFlags(t, "a.csv", c.to, c.set).Name; moved != c.place {
			t.Errorf("whether %s makes another pipeline of %s: %v", c.set, c.to, moved)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`{"name": "p", "source": {"connector": "file"}, "sink": {"a": [1, {"b": null}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		specs, err := Parse(text)
		if err != nil {
			return
		}
		var back Spec
		stored, err := json.Marshal(specs[0])
		if err = errors.Join(err, json.Unmarshal(stored, &back)); err != nil || !reflect.DeepEqual(back, specs[0]) {
			t.Fatalf("%q comes back from the journal as %q, %v", specs[0], back, err)
		}
	})
}
