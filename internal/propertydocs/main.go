// Command propertydocs writes the tables of properties in docs/ from the manifests and from the
// host's own declarations. With -check it only reports tables that are out of date. It runs from the
// top of the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

const begin, end = "<!-- properties -->\n", "<!-- /properties -->"

func main() {
	log.SetFlags(0)
	check := flag.Bool("check", false, "change nothing, and fail if a table is out of date")
	flag.Parse()
	manifests, err := filepath.Glob("plugins/*/" + manifest.FileName)
	err = errors.Join(err, update("docs/properties.md", sink.HostProperties(abi.Buffer{}), *check))
	for _, path := range manifests {
		m, loadErr := manifest.Load(path)
		if loadErr != nil {
			log.Fatal(loadErr)
		}
		err = errors.Join(err, update("docs/connectors/"+m.Name+".md", m.Properties, *check))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func update(path string, properties []abi.Property, check bool) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, begun := strings.Cut(string(page), begin)
	current, after, ended := strings.Cut(rest, end)
	switch fresh := table(properties); {
	case !begun || !ended:
		return fmt.Errorf("%s has no place marked for its properties", path)
	case fresh == current:
		return nil
	case check:
		return fmt.Errorf("the properties in %s are out of date; run make generate", path)
	default:
		return os.WriteFile(path, []byte(before+begin+fresh+end+after), 0o644)
	}
}

func table(properties []abi.Property) string {
	code := func(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }
	var text strings.Builder
	text.WriteString("| Property | Values | Default | Meaning |\n|---|---|---|---|\n")
	for _, p := range properties {
		values, fallback := string(p.Type), ""
		if p.Values != nil {
			values = code(p.Values...)
		}
		if p.Secret {
			values = strings.TrimPrefix(values+", secret", ", ")
		}
		if p.Required {
			fallback = "required"
		} else if p.Default != "" {
			fallback = code(p.Default)
		}
		meaning := strings.ReplaceAll(strings.Join(strings.Fields(p.Description), " "), "|", `\|`)
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", code(append([]string{p.Name}, p.Aliases...)...), values, fallback, meaning)
	}
	return text.String()
}
