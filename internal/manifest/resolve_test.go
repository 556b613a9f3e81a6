package manifest

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

const pemText = "-----BEGIN X-----\n"

type fakeFiles struct{}

func (fakeFiles) CheckFolder(path string) error {
	if path == "/denied" {
		return abi.Errorf(abi.Denied, "not granted")
	}
	return nil
}

func (fakeFiles) ReadFile(path string) ([]byte, error) {
	if path == "/ca.pem" {
		return []byte(pemText), nil
	}
	return nil, nil
}

var declared = []abi.Property{
	{Name: "table", Aliases: []string{"table.name"}, Required: true},
	{Name: "note"},
	{Name: "mode", Values: []string{"fast", "Safe"}, Default: "fast"},
	{Name: "port", Type: abi.IntProperty, Min: new(int64(1)), Max: new(int64(9))},
	{Name: "pin", Aliases: []string{"code"}, Type: abi.IntProperty, Secret: true},
	{Name: "on", Type: abi.BoolProperty},
	{Name: "wait", Type: abi.DurationProperty},
	{Name: "size", Type: abi.SizeProperty},
	{Name: "dir", Type: abi.FolderProperty},
	{Name: "at", Type: abi.LocationProperty},
	{Name: "key", Type: abi.PEMProperty},
	{Name: "header.*"},
	{Name: "header.auth.*", Secret: true},
}

func TestResolve(t *testing.T) {
	absolute, _ := filepath.Abs("out")
	for _, c := range [][3]string{
		{"note", "", ""}, {"note", " a ", " a "}, {"mode", " SAFE", "Safe"}, {"mode", "", "fast"}, {"port", "+09", "9"},
		{"on", "TRUE", "true"}, {"wait", "1.5", "1500"}, {"wait", "1h 30m", "5400000"}, {"wait", "1us", "1"},
		{"size", "1.5 KiB", "1536"}, {"size", "2mb", "2000000"}, {"dir", "out/", absolute}, {"dir", "file:///a/../b", "/b"},
		{"at", "out", absolute}, {"at", "file:///a/../b", "/b"}, {"at", "s3://bucket/a/../b", "s3://bucket/a/../b"},
		{"key", pemText, pemText}, {"key", "/ca.pem", pemText}, {"header.X-Y", "z", "z"}, {"table", "t", "t"},
	} {
		want := map[string]string{"table": "t", "mode": "fast"}
		want[c[0]] = c[2]
		if got, err := Resolve(declared, map[string]string{"table.name": "t", c[0]: c[1]}, fakeFiles{}); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s = %q: got %q, %v", c[0], c[1], got, err)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	for _, c := range [][3]string{
		{"table.name", "", `"table" is required`}, {"table", "u", "disagree"}, {"prot", "1", `nearest known one is "port"`},
		{"header.", "x", "unknown property"}, {"mode", "slow", "fast, Safe"}, {"port", "0", "minimum of 1"},
		{"port", "10", "maximum of 9"}, {"port", "1.0", "whole number"}, {"pin", "hunter2", "whole number"},
		{"on", "maybe", "true or false"}, {"wait", "-1s", "not a duration"}, {"wait", "1 day", "not a duration"},
		{"size", "1,5MB", "not a size"}, {"size", "99999999TiB", "not a size"}, {"dir", "/denied", "not granted"},
		{"at", "/denied", "not granted"},
		{"dir", "s3://id:hunter2@bucket", "not a local path"}, {"dir", "a\x00", "zero byte"}, {"key", "/other", "no PEM text"},
		{"key", "hunter2\nmore", "neither"}, {"key", strings.Repeat("hunter2A", 8), "neither"},
	} {
		given, kind := map[string]string{"table.name": "t"}, abi.InvalidConfig
		if given[c[0]] = c[1]; c[1] == "/denied" {
			kind = abi.Denied
		}
		if _, err := Resolve(declared, given, fakeFiles{}); abi.KindOf(err) != kind || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s = %q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestIsSecret(t *testing.T) {
	for name, want := range map[string]bool{"pin": true, "code": true, "header.auth.x": true, "header.x": false, "other": false} {
		if IsSecret(declared, name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"host", "port", "fs.path", "id", "ORDER_ID", "order_no"}
	for name, want := range map[string]string{"hots": "host", "PORT": "port", "path": "fs.path", "db.host": "host", "order_id": "ORDER_ID"} {
		if got := Nearest(name, known); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
