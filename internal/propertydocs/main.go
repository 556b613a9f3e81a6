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
	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

const begin, end = "<!-- properties -->\n", "<!-- /properties -->"

func main() {
	log.SetFlags(0)
	check := flag.Bool("check", false, "change nothing, and fail if a table is out of date")
	flag.Parse()
	manifests, err := filepath.Glob("plugins/*/" + manifest.FileName)
	err = errors.Join(err, update("docs/properties.md", *check, sink.HostProperties(abi.Buffer{})))
	err = errors.Join(err, update("docs/pipelines.md", *check, spec.Declared, sink.PipelineProperties))
	for _, kind := range host.Sources {
		err = errors.Join(err, update("docs/sources/"+kind.Name+".md", *check, kind.Properties))
	}
	for _, path := range manifests {
		m, loadErr := manifest.Load(path)
		if loadErr != nil {
			log.Fatal(loadErr)
		}
		err = errors.Join(err, update("docs/connectors/"+m.Name+".md", *check, m.Properties))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// update fills a page's marked places, in order.
func update(path string, check bool, tables ...[]abi.Property) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fresh, rest := "", string(page)
	for _, properties := range tables {
		before, inside, begun := strings.Cut(rest, begin)
		_, after, ended := strings.Cut(inside, end)
		if !begun || !ended {
			return fmt.Errorf("%s has no place marked for its properties", path)
		}
		fresh, rest = fresh+before+begin+table(properties)+end, after
	}
	if fresh += rest; fresh == string(page) {
		return nil
	} else if check {
		return fmt.Errorf("the properties in %s are out of date; run make generate", path)
	}
	return os.WriteFile(path, []byte(fresh), 0o644)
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
