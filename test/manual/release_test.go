package manual_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

func sh(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	said, err := output(dir, "bash", append([]string{"-ec", script, "bash"}, args...)...)
	rig.Must(t, err)
	return said
}

func TestTarball(t *testing.T) {
	install(t)
	sh(t, release.dist, "sha256sum --check --strict SHA256SUMS")
	listed := sh(t, release.top, "sha256sum --check --strict SHA256SUMS")
	unwanted := regexp.MustCompile(`(^|/)(target|\.[^/]+)/|\.(wasm|jar|class|o|test)$|_test\.go$`)
	rig.Must(t, fs.WalkDir(os.DirFS(release.top), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, path == "SHA256SUMS":
		case entry.IsDir():
			if entries, _ := os.ReadDir(filepath.Join(release.top, path)); len(entries) == 0 {
				t.Errorf("%s is empty", path)
			}
		case !strings.Contains(listed, "./"+path+": OK\n"):
			t.Errorf("%s has no checksum", path)
		case slices.Contains(junk, path), unwanted.MatchString(path) && filepath.Dir(path) != "lib/sinkhost/plugins":
			t.Errorf("%s does not belong in it", path)
		}
		return err
	}))
	sh(t, release.top, "bash -n share/bash-completion/completions/sinkhost")
	rig.WantWords(t, read(t, release.top, "share/zsh/site-functions/_sinkhost"), "#compdef sinkhost")
	rig.WantWords(t, read(t, release.top, "share/fish/vendor_completions.d/sinkhost.fish"), "complete -c sinkhost")
	for _, notice := range strings.Split(read(t, release.top, "THIRD-PARTY-LICENSES"), "\n==== ")[1:] {
		if module, text, _ := strings.Cut(notice, " ====\n"); strings.TrimSpace(text) == "" && !strings.HasPrefix(module, "Go ") { // Debian keeps Go's elsewhere
			t.Errorf("%s has no licence", module)
		}
	}
}

func TestBothWaysInstallTheSame(t *testing.T) {
	install(t)
	sh(t, release.prefix, `for folder in *; do diff -r "$folder" "$1/$folder"; done`, release.top)
	// The binary finds its connectors after the move, and also through a link.
	said := sh(t, t.TempDir(), `ln -s "$1/bin/sinkhost" .; printf 'id\n7\n' | ./sinkhost run --from - --to out
		cat out/*.json; ./sinkhost plugin list --data sinkhost-data`, release.prefix)
	rig.WantWords(t, said, `{"id":7}`)
	connectors, _ := filepath.Glob(filepath.Join(built.Root(), "plugins", "*", "connector.yaml"))
	for _, manifest := range connectors {
		rig.WantWords(t, said, "\n"+filepath.Base(filepath.Dir(manifest))+" ")
	}
}

// Were it otherwise, the other tests would not be of the released modules, and each would be compiled twice.
func TestAModuleDoesNotDependOnWhereItIsBuilt(t *testing.T) {
	install(t)
	module, err := built.Connector(rig.FS)
	rig.Must(t, err)
	sh(t, release.top, `cmp lib/sinkhost/plugins/fs.wasm "$1"`, module)
}

func TestDemo(t *testing.T) {
	install(t)
	rig.Must(t, release.demoErr)
	t.Log(release.demo)
	rig.WantWords(t, release.demo, "$ sinkhost plugin push fs.wasm", "2.0.0", "$ kill -9", "\nfiles: ", "\npostgres: ", "None is lost, and none is doubled.")
	if release.demoTook > 2*time.Minute { // one minute is for a machine that does nothing else
		t.Errorf("it took %s", release.demoTook)
	}
}
