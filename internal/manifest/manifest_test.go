package manifest

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sinkhost/sinkhost/abi"
)

const sample = `name: mine
version: 1.10
abi: 1
description: Größe
sink_types: [upsert]
guarantee: at-least-once
properties:
  - name: level
    values: [1, true, null]
    default: 1
`

var parsedSample = &abi.Manifest{
	Name: "mine", Version: "1.10", ABI: 1, Description: "Größe", SinkTypes: []abi.SinkType{abi.Upsert}, Guarantee: abi.AtLeastOnce,
	Properties: []abi.Property{{Name: "level", Values: []string{"1", "true", "null"}, Default: "1"}},
}

func TestYAMLAsEditorsSaveIt(t *testing.T) {
	wide := func(order binary.ByteOrder) string {
		text, _ := binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+sample)))
		return string(text)
	}
	for name, text := range map[string]string{
		"plain": sample, "BOM": "\uFEFF" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16LE": wide(binary.LittleEndian), "UTF-16BE": wide(binary.BigEndian), "markers": "---\n" + sample + "---\n",
	} {
		if m, err := parseYAML([]byte(text)); err != nil || !reflect.DeepEqual(m, parsedSample) {
			t.Errorf("%s: got %+v, %v", name, m, err)
		}
	}
}

func TestBadYAML(t *testing.T) {
	with := func(old, changed string) string { return strings.Replace(sample, old, changed, 1) }
	for text, want := range map[string]string{
		"":                                         "empty",
		sample + "---\n" + sample:                  "second document",
		sample + "owner: x\n":                      `unknown field "owner"`,
		sample + "name: x\n":                       "already defined",
		with("abi: 1", "abi: 2"):                   "ABI version 1",
		with("abi: 1", "abi: one"):                 "abi cannot be a string",
		with("mine", "../mine"):                    "lower-case",
		with("1.10", "''"):                         "version",
		with("[upsert]", "[]"):                     "sink_types",
		with("[upsert]", "[append]"):               `"append"`,
		with("at-least-once", "once"):              "guarantee",
		with("at-least-once", "exactly-once"):      "staging",
		with("default: 1", "default: 2"):           `default of property "level"`,
		with("level", "level.*"):                   "many names",
		sample + "    type: float\n":               "unknown type",
		sample + "    aliases: [level]\n":          "declared twice",
		sample + "buffer: {max_size: big}":         "not a size",
		sample + "aliases: [{name: a, prefix: b}]": "names no property",
	} {
		if _, err := parseYAML([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

const otherSections = wasmHeader + "\x01\x01\x00" + "\x00\x04\x03abc"

func embedded(t testing.TB, module []byte, m *abi.Manifest) []byte {
	module, err := Embed(module, m)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func TestEmbedReplacesTheManifest(t *testing.T) {
	module := embedded(t, embedded(t, []byte(otherSections), &abi.Manifest{Name: "old"}), parsedSample)
	if m, err := Extract(module); err != nil || !reflect.DeepEqual(m, parsedSample) || !bytes.HasPrefix(module, []byte(otherSections)) {
		t.Errorf("got %+v, %v", m, err)
	}
	huge := *parsedSample
	huge.Description = strings.Repeat("x", maxSize)
	for want, module := range map[string][]byte{
		"not a core":    []byte("\x00asm\x0d\x00\x01\x00"),
		"no manifest":   []byte(otherSections),
		"cut short":     module[:len(module)-1],
		"more than one": append(bytes.Clone(module), module[len(otherSections):]...),
		"ABI version":   embedded(t, module, &abi.Manifest{ABI: 2}),
		"larger than":   embedded(t, module, &huge),
	} {
		if _, err := Extract(module); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzSections(f *testing.F) {
	f.Add([]byte(otherSections))
	f.Add([]byte(wasmHeader + "\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add(embedded(f, []byte(otherSections), parsedSample))
	f.Fuzz(func(t *testing.T, module []byte) {
		_, extractErr := Extract(module)
		module, err := Embed(module, parsedSample)
		if err != nil {
			if extractErr == nil {
				t.Fatalf("Extract accepts what Embed refuses: %v", err)
			}
			return
		}
		if m, err := Extract(module); err != nil || !reflect.DeepEqual(m, parsedSample) {
			t.Fatalf("got %+v, %v", m, err)
		}
	})
}
