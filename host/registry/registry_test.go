package registry

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

func TestMain(m *testing.M) {
	sandbox.ActIfRehearsing()
	os.Exit(pgserver.Main(m))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

const noCode = "\x00asm\x01\x00\x00\x00"

// idleCode has the exports of a connector, and they do nothing.
var idleCode = func() string {
	section := func(id byte, body string) string { return string([]byte{id, byte(len(body))}) + body }
	exports := "\x08\x06memory\x02\x00"
	for i, name := range []string{abi.ExportBuffer, abi.ExportValidate, abi.ExportOpen, abi.ExportBeginEpoch, abi.ExportWrite, abi.ExportBarrier, abi.ExportDrop} {
		exports += string([]byte{byte(len(name))}) + name + string([]byte{0, byte(min(i, 1))})
	}
	return noCode + section(1, "\x02\x60\x01\x7f\x01\x7f\x60\x02\x7f\x7f\x01\x7f") + section(3, "\x02\x00\x01") + section(5, "\x01\x00\x01") +
		section(7, exports) + section(10, "\x02\x04\x00\x41\x00\x0b\x04\x00\x41\x00\x0b")
}()

func withManifest(t *testing.T, code, name, version string, aliases ...abi.Alias) []byte {
	wasm, err := manifest.Embed([]byte(code), &abi.Manifest{
		Name: name, Version: version, ABI: abi.Version, Aliases: aliases, Guarantee: abi.AtLeastOnce, SinkTypes: []abi.SinkType{abi.Upsert},
	})
	must(t, err)
	return wasm
}

func module(t *testing.T, name, version string, aliases ...abi.Alias) []byte {
	return withManifest(t, idleCode, name, version, aliases...)
}

// fixture is a registry that can be restarted.
type fixture struct {
	*Registry
	t       *testing.T
	state   journal.Config
	dirs    []string
	bundled int
	cache   string
	account *quota.Account
	stop    func()
	rules   atomic.Pointer[trust.Policy]
}

func start(t *testing.T, postgres string, folders ...map[string][]byte) *fixture {
	f := &fixture{t: t, state: journal.Config{Dir: t.TempDir(), Postgres: postgres, Log: slog.New(slog.DiscardHandler)}}
	f.rules.Store(&trust.Policy{})
	f.account = quota.NewHost(quota.Ceiling()).Tenant("acme", quota.Defaults(), nil, nil)
	for i, files := range folders {
		f.dirs = append(f.dirs, t.TempDir())
		for name, content := range files {
			must(t, os.WriteFile(filepath.Join(f.dirs[i], name), content, 0o644))
			must(t, os.Chtimes(filepath.Join(f.dirs[i], name), time.Time{}, time.Unix(1, 0)))
		}
	}
	f.open()
	t.Cleanup(func() { f.stop() })
	return f
}

func (f *fixture) open() {
	j, err := journal.Open(f.t.Context(), f.state)
	must(f.t, err)
	runtime, err := sandbox.NewRuntime("wazero", "")
	must(f.t, err)
	log, err := audit.Open(f.t.TempDir(), f.state.Log)
	must(f.t, err)
	f.Registry, err = Open(f.t.Context(), Config{Runtime: runtime, Journal: j, Dirs: f.dirs, Bundled: f.bundled, Cache: f.cache,
		Policy: func() trust.Policy { return *f.rules.Load() }, Audit: log, Log: f.state.Log, Account: func(string) *quota.Account { return f.account }})
	must(f.t, err)
	f.Watch()
	f.stop = func() {
		f.Close(f.t.Context())
		f.work.Wait()
		must(f.t, j.Close())
	}
}

func (f *fixture) restart() {
	f.stop()
	f.open()
}

func (f *fixture) write(name string, content []byte) {
	must(f.t, os.WriteFile(filepath.Join(f.dirs[len(f.dirs)-1], name), content, 0o644))
}

func (f *fixture) push(scope string, wasm []byte) *Plugin {
	f.t.Helper()
	p, err := f.Push(f.t.Context(), scope, "a test", wasm)
	must(f.t, err)
	return p
}

// found returns the name and version that a connector property selects, or the error.
func (f *fixture) found(tenant, connector string) string {
	p, err := f.Find(tenant, map[string]string{"connector": connector})
	if err != nil {
		return err.Error()
	}
	return p.Name + " " + p.Manifest.Version
}

func (f *fixture) want(tenant, connector, words string) {
	f.t.Helper()
	if got := f.found(tenant, connector); !strings.Contains(got, words) {
		f.t.Fatalf("%s for %q is %q, want %q", connector, tenant, got, words)
	}
}

func (f *fixture) until(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) await(connector, words string) {
	f.t.Helper()
	f.until(connector+" is "+words, func() bool { return strings.Contains(f.found("acme", connector), words) })
}

func (f *fixture) use(connector string) error {
	p, err := f.Find("acme", map[string]string{"connector": connector})
	must(f.t, err)
	defer f.Hold(p)()
	_, err = f.Module(f.t.Context(), p)
	return err
}

func (f *fixture) refusals() string {
	_, refused := f.List("")
	return fmt.Sprint(refused)
}

func TestFind(t *testing.T) {
	jdbc := func(prefix string) abi.Alias { return abi.Alias{Name: "jdbc", Property: "jdbc.url", Prefix: prefix} }
	second := module(t, "fs", "2")
	f := start(t, "", map[string][]byte{
		"fs.wasm": module(t, "fs", "1", abi.Alias{Name: "old"}), "pg.wasm": module(t, "postgres", "1", jdbc("jdbc:postgresql:"), abi.Alias{Name: "both"}),
	}, map[string][]byte{
		"a.wasm": second, "b.wasm": module(t, "fs", "3", abi.Alias{Name: "file"}, abi.Alias{Name: "both"}, abi.Alias{Name: "postgres"}),
		"my.wasm": module(t, "mysql", "1", jdbc("jdbc:mysql:")), "broken.wasm": []byte("text"), ".hidden.wasm": module(t, "hidden", "1"), "notes.txt": nil,
	})
	digest := sandbox.Digest(second)
	for _, c := range []struct{ name, url, want string }{
		{" FS ", "", "fs 3"},
		{"file", "", "fs 3"},
		{"both", "", "fs 3"},
		{"postgres", "", "postgres 1"},
		{"fs@1", "", "fs 1"},
		{"file@2", "", "fs 2"},
		{"fs@sha256:" + digest[:12], "", "fs 2"},
		{"fs@" + digest, "", "fs 2"},
		{"sha256:" + digest, "", "fs 2"},
		{strings.ToUpper(digest), "", "fs 2"},
		{"postgres@sha256:" + digest, "", "this host has postgres 1 (sha256:"},
		{"fs@4", "", "this host has fs 3 (sha256:"},
		{"old", "", "this host has fs, mysql, postgres"},
		{"broken", "", "not a core WebAssembly module"},
		{"jdbc", "jdbc:postgresql://db/shop", "postgres 1"},
		{"jdbc", "jdbc:mysql://db/shop", "mysql 1"},
		{"jdbc", "", `needs the property "jdbc.url"`},
		{"jdbc", "jdbc:oracle:thin:scott/hunter2@db:1521", `not "jdbc:oracle:"`},
		{"jdbc", "jdbc:sqlserver://db:1433;password=hunter2", `not "jdbc:sqlserver:"`},
		{"jdbc", "redis://:hunter2@db:6379", `not "redis:"`},
		{"jdbc", "root:hunter2@tcp(db:3306)/shop", "starts with jdbc:mysql: or jdbc:postgresql:"},
		{"jdbc", "password=hunter2 host=::1", "starts with"},
	} {
		plugin, err := f.Find("acme", map[string]string{"connector": c.name, "jdbc.url": c.url})
		var got string
		if err == nil {
			got = plugin.Manifest.Name + " " + plugin.Manifest.Version
		} else if got = err.Error(); !errors.Is(err, ErrUnknown) && abi.KindOf(err) != abi.InvalidConfig {
			t.Errorf("%v is neither an unknown connector nor a bad property", err)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q with %q: got %q, want %q", c.name, c.url, got, c.want)
		}
	}
	start(t, "").want("acme", "fs", "--plugins")
	if _, _, err := Scan(Config{Dirs: []string{filepath.Join(t.TempDir(), "missing")}}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder gives %v", err)
	}
}

func TestAModuleThatDoesNotFitGivesWay(t *testing.T) {
	f := start(t, "", map[string][]byte{"c.wasm": module(t, "c", "1")}, map[string][]byte{
		"c.wasm": withManifest(t, noCode, "c", "2"), "e.wasm": withManifest(t, noCode, "empty", "1"),
	})
	wantError(t, f.use("c"), "the module does not export")
	f.want("acme", "c", "c 1")
	wantError(t, f.use("empty"), "the module does not export")
	f.want("acme", "empty", "its module was refused")
}

func TestFilesAreFollowed(t *testing.T) {
	t.Parallel()
	f := start(t, "", map[string][]byte{"c.wasm": module(t, "c", "bundled")}, map[string][]byte{"c.wasm": module(t, "c", "1")})
	second := module(t, "c", "2")
	f.write("c.wasm", second[:len(second)/2])
	f.write("other.wasm", module(t, "other", "1"))
	f.await("other", "other 1")
	f.want("acme", "c", "c 1")
	f.write("c.wasm", second)
	f.await("c", "c 2")

	f.write("c.wasm", withManifest(t, noCode, "c", "3"))
	f.until("it is refused", func() bool { return strings.Contains(f.refusals(), "does not export") })
	f.write("c.wasm", second[:len(second)/2])
	f.until("it is given up", func() bool { return strings.Contains(f.refusals(), "cut short") })
	f.want("acme", "c", "c 2")
	f.restart()
	f.want("acme", "c", "c 2")
	must(t, errors.Join(f.use("c"), f.use("c@1")))

	must(t, os.Remove(filepath.Join(f.dirs[1], "c.wasm")))
	f.await("c", "c bundled")
	must(t, os.Rename(filepath.Join(f.dirs[1], "other.wasm"), filepath.Join(f.dirs[1], "moved.wasm")))
	f.write("c-4.wasm", module(t, "c", "4"))
	f.await("c", "c 4")
	f.want("acme", "other", "other 1")
	must(t, os.Remove(filepath.Join(f.dirs[1], "moved.wasm")))
	f.await("other", "unknown connector")
}

func TestPushRollbackAndRemove(t *testing.T) {
	ctx, f := t.Context(), start(t, "", map[string][]byte{"c.wasm": module(t, "c", "1")})
	rollback := func(to string) error {
		_, err := f.Rollback(ctx, "", "a test", "c", to)
		return err
	}
	wantError(t, rollback(""), "no earlier version")
	f.push("", module(t, "c", "2"))
	f.push("", module(t, "c", "3"))
	for wasm, reason := range map[string]string{"text": "not a core", string(withManifest(t, noCode, "c", "4")): "does not export", idleCode: "no manifest"} {
		_, err := f.Push(ctx, "", "a test", []byte(wasm))
		wantError(t, err, reason)
	}
	for _, step := range [][2]string{{"", "c 2"}, {"", "c 1"}, {"3", "c 3"}, {"", "c 1"}} {
		must(t, rollback(step[0]))
		f.want("acme", "c", step[1])
		f.restart()
		f.want("acme", "c", step[1])
	}
	f.want("acme", "c@2", "c 2")
	wantError(t, rollback("9"), `no version "9"`)
	_, err := f.Remove(ctx, "", "a test", "c", "1")
	wantError(t, err, "delete that file")
	removed, err := f.Remove(ctx, "", "a test", "c", "")
	if versions, _ := f.List(""); err != nil || len(removed) != 2 || len(versions) != 1 {
		t.Fatalf("removed %v, left %v: %v", removed, versions, err)
	}
}

func TestATenantShadowsNamesForItselfAlone(t *testing.T) {
	f := start(t, "", map[string][]byte{"c.wasm": module(t, "c", "1", abi.Alias{Name: "old"}), "d.wasm": module(t, "d", "1")})
	own := f.push("acme", module(t, "c", "own", abi.Alias{Name: "d"}))
	f.push("acme", module(t, "private", "1"))
	for _, c := range [][3]string{
		{"acme", "c", "c own"}, {"acme", "d", "c own"}, {"acme", "c@1", "c 1"}, {"acme", "old", "unknown"},
		{"other", "c", "c 1"}, {"other", "d", "d 1"}, {"other", "c@own", "unknown"}, {"other", "sha256:" + own.Digest, "unknown"},
	} {
		f.want(c[0], c[1], c[2])
	}
	if got := f.found("other", "private"); !strings.HasSuffix(got, "this host has c, d") || f.ByDigest(t.Context(), "other", own.Digest) != nil {
		t.Errorf("another tenant is told: %s", got)
	}
	_, err := f.Rollback(t.Context(), "acme", "a test", "d", "")
	wantError(t, err, "has pushed none")
	_, err = f.Remove(t.Context(), "acme", "a test", "c", "")
	must(t, err)
	f.want("acme", "c", "c 1")
}

func TestQuotasOfModules(t *testing.T) {
	f, limits := start(t, ""), quota.Defaults()
	limits[quota.Modules] = 2
	f.account.SetLimits(limits)
	f.push("acme", module(t, "a", "1"))
	f.push("acme", module(t, "b", "1"))
	f.push("acme", module(t, "b", "1"))
	_, err := f.Push(t.Context(), "acme", "a test", module(t, "c", "1"))
	wantError(t, err, "quota modules of 2")
	limits[quota.ModuleSize] = 100
	f.account.SetLimits(limits)
	_, err = f.Push(t.Context(), "acme", "a test", module(t, "b", "1"))
	wantError(t, err, "quota module_size of 100")
}

func TestUnusedVersionsAreFreed(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), start(t, "")
	ran, held := f.push("acme", module(t, "c", "ran")), f.push("acme", module(t, "c", "held"))
	release := f.Hold(held)
	timeline, err := f.Journal.Attach(ctx, journal.Identity{Tenant: "acme"}, []byte("{}"))
	must(t, errors.Join(err, timeline.Accept(ctx, ran.Digest, 0)))
	for i := range 50 {
		f.push("acme", module(t, "c", fmt.Sprint(i)))
	}
	stored := func() int {
		files, _ := filepath.Glob(filepath.Join(f.state.Dir, "modules", "*"))
		return len(files)
	}
	if versions, _ := f.List(""); len(versions) != keptVersions+2 || stored() != len(versions) {
		t.Fatalf("%d versions and %d files are left", len(versions), stored())
	}
	f.until("code is freed", func() bool { return f.Compiled() == 2 })
	must(t, errors.Join(f.use("c@ran"), f.use("c@held"), timeline.Forget(ctx)))
	release()
	_, err = f.Remove(ctx, "acme", "a test", "c", "")
	must(t, err)
	f.until("all is freed", func() bool { return f.Compiled() == 0 && stored() == 0 && f.account.Usage()[quota.Memory].Used == 0 })
}

func TestADamagedCopyIsNotRun(t *testing.T) {
	f := start(t, "")
	p := f.push("", module(t, "c", "1"))
	must(t, os.WriteFile(filepath.Join(f.state.Dir, "modules", p.Digest+".wasm"), module(t, "c", "2"), 0o600))
	f.restart()
	wantError(t, f.use("c"), "damaged")
	f.push("", module(t, "c", "1"))
	f.restart()
	must(t, f.use("c"))
}

func TestHostsShareTheCatalog(t *testing.T) {
	t.Parallel()
	state := pgserver.NewDatabase(t).URL()
	old := start(t, state, map[string][]byte{"c.wasm": module(t, "c", "1")})
	upgraded, bare := start(t, state, map[string][]byte{"c.wasm": module(t, "c", "2")}), start(t, state)
	must(t, errors.Join(old.use("c"), upgraded.use("c")))
	bare.await("c", "c 2")
	must(t, bare.use("c"))
	old.until("it knows the other's", func() bool { return old.found("acme", "c@2") == "c 2" })
	old.want("acme", "c", "c 1")

	bare.push("", module(t, "c", "3"))
	for _, f := range []*fixture{old, upgraded} {
		f.await("c", "c 3")
		if p, _ := f.Find("acme", map[string]string{"connector": "c"}); !f.Ready(p) {
			t.Error("a version took over before it was compiled")
		}
	}
	_, err := old.Rollback(t.Context(), "", "a test", "c", "1")
	must(t, err)
	upgraded.await("c", "c 1")
	bare.await("c", "c 1")
}
