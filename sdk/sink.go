package sdk

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// Sink describes the sink that a connector is asked to serve.
type Sink struct {
	abi.Sink
}

// Decode copies properties into the fields of the struct that config points to:
//
//	type config struct {
//		URL     string            `prop:"url"`
//		Timeout time.Duration     `prop:"timeout"`
//		Headers map[string]string `prop:"header.*"`
//	}
//
// A field is a string, bool, integer, float or time.Duration, or a map for a name that ends in "*".
// Embedded structs are filled too. The field of an absent property keeps its value. The host has
// already applied the manifest's defaults, aliases and checks.
func (s *Sink) Decode(config any) error {
	v := reflect.ValueOf(config)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("properties decode into a pointer to a struct, not a %T", config)
	}
	for _, field := range reflect.VisibleFields(v.Elem().Type()) {
		name, tagged := field.Tag.Lookup("prop")
		if !tagged {
			continue
		}
		target, err := v.Elem().FieldByIndexErr(field.Index)
		if err != nil || !target.CanSet() {
			return fmt.Errorf("field %s cannot receive property %q: it must be exported", field.Name, name)
		}
		if prefix, ok := strings.CutSuffix(name, "*"); ok {
			found := reflect.ValueOf(s.withPrefix(prefix))
			if field.Type.Kind() != reflect.Map || !found.CanConvert(field.Type) {
				return fmt.Errorf("field %s cannot receive the properties %q: it must be a map[string]string", field.Name, name)
			}
			if found.Len() > 0 || target.IsNil() {
				target.Set(found.Convert(field.Type))
			}
		} else if text, ok := s.Properties[name]; ok {
			if err := setField(target, text); err != nil {
				return abi.Errorf(abi.InvalidConfig, "property %q: %w", name, err)
			}
		}
	}
	return nil
}

func (s *Sink) withPrefix(prefix string) map[string]string {
	found := map[string]string{}
	for name, value := range s.Properties {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// setField leaves the text out of its errors, since it may be a secret.
func setField(field reflect.Value, text string) error {
	var err error
	switch {
	case field.Kind() == reflect.String:
		field.SetString(text)
	case field.Kind() == reflect.Bool:
		var b bool
		b, err = strconv.ParseBool(text)
		field.SetBool(b)
	case field.Type() == reflect.TypeFor[time.Duration]():
		var d time.Duration
		if d, err = time.ParseDuration(text + "ms"); err != nil || strings.Trim(text, "-0123456789") != "" {
			d, err = time.ParseDuration(text) // a property that the manifest declares as a string
		}
		field.SetInt(int64(d))
	case field.CanInt():
		var n int64
		n, err = strconv.ParseInt(text, 10, field.Type().Bits())
		field.SetInt(n)
	case field.CanUint():
		var n uint64
		n, err = strconv.ParseUint(text, 10, field.Type().Bits())
		field.SetUint(n)
	case field.CanFloat():
		var f float64
		f, err = strconv.ParseFloat(text, field.Type().Bits())
		field.SetFloat(f)
	default:
		return fmt.Errorf("a field of type %s cannot receive a property", field.Type())
	}
	if err != nil {
		return fmt.Errorf("the value is not a valid %s", field.Type())
	}
	return nil
}
