package soak

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

// line is the versions of one connector that the operator, or one tenant, pushes.
type line struct {
	dir      string
	api      remote.Client
	byTenant bool
	pushes   int
}

// loadConnectors gives each connector to all, and to one tenant as its own.
func (s *soak) loadConnectors() {
	for i, dir := range []string{rig.FS, rig.Postgres, rig.Ledger} {
		s.lines = append(s.lines, &line{dir: dir, api: s.operator}, &line{dir: dir, api: s.tenants[i%len(s.tenants)].api, byTenant: true})
	}
	for _, l := range s.lines {
		s.change(l, "", s.nextVersion(l))
	}
}

// nextLine lets the lines take turns, so that each soon has more versions than are kept.
func (s *soak) nextLine(byTenant bool) *line {
	lines := slices.DeleteFunc(slices.Clone(s.lines), func(l *line) bool { return l.byTenant != byTenant })
	return slices.MinFunc(lines, func(a, b *line) int { return a.pushes - b.pushes })
}

func (s *soak) nextVersion(l *line, changes ...func(*abi.Manifest)) []byte {
	l.pushes++
	wasm, err := built.Version(l.dir, fmt.Sprintf("%d.%d.0", slices.Index(s.lines, l)+1, l.pushes), changes...)
	rig.Must(s.t, err)
	return wasm
}

// change returns the digest of the version that is then active.
func (s *soak) change(l *line, order string, wasm []byte) string {
	changed, err := l.api.ChangePlugins(s.t.Context(), http.MethodPost, order, wasm)
	rig.Must(s.t, err)
	return changed.Plugins[0].SHA256
}

func (s *soak) untilRunning(digest string) {
	s.until("a stream runs "+digest, func() bool {
		time.Sleep(50 * time.Millisecond) // the answer is long
		return strings.Contains(s.text("/v1/sinks"), digest)
	})
}

func (s *soak) push(l *line) { s.untilRunning(s.change(l, "", s.nextVersion(l))) }

func (s *soak) rollBack(l *line) {
	s.push(l)
	s.untilRunning(s.change(l, "/"+path.Base(l.dir)+"/rollback", nil))
}

// pushCrashing ends with a sound version, so that no rollback leads to the crashing one.
func (s *soak) pushCrashing() {
	l := s.lines[slices.IndexFunc(s.lines, func(l *line) bool { return l.dir == rig.Ledger && l.byTenant })]
	s.raises("sinkhost_fallbacks_total", func() {
		s.change(l, "", s.nextVersion(l, func(m *abi.Manifest) {
			m.Properties[slices.IndexFunc(m.Properties, func(p abi.Property) bool { return p.Name == "fails" })].Default = "write:panic"
		}))
	})
	s.push(l)
}

func (s *soak) pushDamaged() {
	wasm, err := built.Version(rig.FS, "0.0.0")
	rig.Must(s.t, err)
	_, err = pick(s.random, s.tenants).api.ChangePlugins(s.t.Context(), http.MethodPost, "", wasm[:len(wasm)/2])
	rig.WantWords(s.t, fmt.Sprint(err), "is refused")
}
