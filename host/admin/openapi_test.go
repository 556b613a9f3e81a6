package admin

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/sink/operator"
)

type object = map[string]any

func described(t *testing.T) (document object) {
	if err := yaml.Unmarshal(description, &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestEveryRouteIsDescribed(t *testing.T) {
	served, listed := []string{"GET /healthz", "GET /readyz"}, []string{}
	for _, r := range (api{}).routes() {
		served = append(served, r.pattern)
	}
	for path, methods := range described(t)["paths"].(object) {
		for method := range methods.(object) {
			if method != "parameters" {
				listed = append(listed, strings.ToUpper(method)+" "+path)
			}
		}
	}
	slices.Sort(served)
	if slices.Sort(listed); !slices.Equal(served, listed) {
		t.Errorf("served %v\nlisted %v", served, listed)
	}
}

// fieldsOf returns the JSON fields of a struct.
func fieldsOf(of reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

func TestEveryFieldIsDescribed(t *testing.T) {
	schemas := described(t)["components"].(object)["schemas"].(object)
	var properties func(schema object) object
	properties = func(schema object) object {
		if ref, ok := schema["$ref"].(string); ok {
			return properties(schemas[strings.TrimPrefix(ref, "#/components/schemas/")].(object))
		}
		found, _ := schema["properties"].(object)
		parts, _ := schema["allOf"].([]any)
		for _, part := range append(parts, schema["items"], schema["additionalProperties"]) {
			if part, ok := part.(object); ok && properties(part) != nil {
				own := found
				found = maps.Clone(properties(part))
				maps.Copy(found, own)
			}
		}
		return found
	}
	var compare func(path string, of reflect.Type, schema object)
	compare = func(path string, of reflect.Type, schema object) {
		for of != reflect.TypeFor[json.RawMessage]() && slices.Contains([]reflect.Kind{reflect.Slice, reflect.Pointer, reflect.Map}, of.Kind()) {
			of = of.Elem()
		}
		listed := properties(schema)
		if listed == nil {
			return
		}
		fields := fieldsOf(of)
		if got, want := slices.Sorted(maps.Keys(listed)), slices.Sorted(maps.Keys(fields)); !slices.Equal(got, want) {
			t.Fatalf("%s lists %v, and has %v", path, got, want)
		}
		for name, field := range fields {
			compare(path+"."+name, field, listed[name].(object))
		}
	}
	for _, value := range []any{Overview{}, Plugins{}, Sinks{}, Tenants{}, Logs{}, Audit{}, Timelines{}, Timeline{}, Order{}, Outcome{}, operator.Letter{}, Pipelines{}, pipeline.Details{}, pipeline.Arguments{}} {
		of := reflect.TypeOf(value)
		compare(of.Name(), of, schemas[of.Name()].(object))
	}
}
