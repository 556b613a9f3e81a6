package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/built"
)

var (
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInASlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchorsOf spells a page's headings as GitHub does.
func anchorsOf(text string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInASlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func checkLinks(t *testing.T, root string) {
	for _, name := range pagesOf(t, root) {
		if strings.HasPrefix(name, "host/kit/scaffolds/") { // their links count from a new connector's folder
			continue
		}
		prose := codeSpan.ReplaceAllString(fenced.ReplaceAllString(read(t, root, name), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := filepath.Join(root, filepath.Dir(name), file)
			if strings.Contains(file, "://") {
				continue
			} else if file == "" {
				target = filepath.Join(root, name)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchorsOf(read(t, target)), anchor) {
				t.Errorf("%s: %s leads nowhere", name, match[1])
			}
		}
	}
}

func TestLinksInTheCheckout(t *testing.T) { checkLinks(t, built.Root()) }

func TestLinksInTheTarball(t *testing.T) {
	install(t)
	checkLinks(t, release.top)
}
