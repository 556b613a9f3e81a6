package suite

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/test/rig"
)

func (r *run) logins(t *testing.T) {
	for name, refused := range map[string]bool{"password": false, "wrong password": true, "TLS": false, "unknown CA": true} {
		if !slices.ContainsFunc(r.Logins, func(l Login) bool { return l.Name == name && (l.Refused != codes.OK) == refused }) {
			t.Errorf("the target has no login %q, or expects the wrong thing of it", name)
		}
	}
	schema := Columns("id int32 key, note varchar")
	place := r.create(t, "t", schema)
	var arrived []Change
	for id, login := range r.Logins {
		t.Run(login.Name, func(t *testing.T) {
			row := Insert(id, login.Name)
			err := r.open(t, r.anyMode(), schema, place, login.Set...).try([]Change{row})
			if rig.WantStatus(t, err, login.Refused, login.Words...); err == nil {
				arrived = append(arrived, row)
			}
		})
	}
	WantRows(t, place.Rows(), change.Values(arrived)...)
}

func (r *run) notGranted(t *testing.T) {
	s := r.newStream(t, r.anyMode(), "id int32 key, note varchar")
	s.host = r.startHost(t, "", nil)
	remedy := "--allow-dir "
	if r.remote() {
		remedy = "--allow-net 127.0.0.1:"
	}
	rig.WantStatus(t, s.try(change.Notes(0, 1, "denied")), codes.PermissionDenied, remedy)
	s.want()
}

// pipeline loads a file with no grant but those that the properties imply.
func (r *run) pipeline(t *testing.T) {
	place, dir := r.create(t, "t", Columns("id int64 key, note varchar")), t.TempDir()
	path := filepath.Join(dir, "notes.csv")
	rig.Must(t, os.WriteFile(path, []byte("id,note\n1,one\n2,two\n1,again\n"), 0o644))
	args := []string{"run", "--from", path, "--to", r.manifest.Name, "--set", "primary_key=id", "--data", filepath.Join(dir, "data")}
	for i, flag := range r.host.Flags {
		if flag == "--cache" || flag == "--plugins" {
			args = append(args, flag, r.host.Flags[i+1])
		}
	}
	for name, value := range place.Properties {
		args = append(args, "--set", "sink."+name+"="+value)
	}
	if _, stderr, exit := r.host.Command(args...); exit != 0 {
		t.Fatalf("sinkhost %s: exit status %d: %s", strings.Join(args, " "), exit, stderr)
	}
	WantRows(t, place.Rows(), []any{1, "again"}, []any{2, "two"})
}
