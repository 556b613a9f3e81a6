package manual_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/rig"
)

var (
	fenced  = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	comment = regexp.MustCompile(`\s+# .*`)
	// machine matches what would reach beyond the test's own folders and servers.
	machine = regexp.MustCompile(`[\s=]/(usr/local|etc|srv|var)\b|[:= ](3306|4222|5432|6379|8080|8086|9000|9092|5005[12])\b|localhost|\.example\b|127\.0\.0\.1/`)
)

func blocksOf(text string, languages ...string) (blocks []string) {
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		if slices.Contains(languages, match[1]) {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

// commandsOf returns those of a page's blocks that are not passed over.
func commandsOf(text string) (commands []string) {
	var command string
	for line := range strings.Lines(strings.Join(blocksOf(text, "sh", "bash", "shell"), "")) {
		command += line
		bare := strings.TrimSpace(comment.ReplaceAllString(command, ""))
		if strings.HasSuffix(bare, `\`) || strings.Count(bare, "'")%2 == 1 || strings.Contains(bare, "<<'END'") && line != "END\n" {
			continue
		}
		for start := range passedOver {
			if strings.HasPrefix(bare, start) {
				bare = ""
			}
		}
		if command = ""; bare != "" {
			commands = append(commands, bare)
		}
	}
	if command != "" {
		commands = append(commands, command)
	}
	return commands
}

// page is a reader's way through one, as the tarball has it.
type page struct {
	*terminal
	text string
	// commands are yet to be typed.
	commands      []string
	substitutions []string
}

func open(t *testing.T, name string) *page {
	text := read(t, release.top, name)
	return &page{terminal: newTerminal(t), text: text, commands: commandsOf(text)}
}

// substitute takes pairs of what the page says and what is typed for it. Of two that match at one place, the earlier holds.
func (p *page) substitute(pairs ...string) { p.substitutions = append(p.substitutions, pairs...) }

func (p *page) adapt(text string) string {
	p.t.Helper()
	blanks := slices.Clone(p.substitutions)
	for i := 1; i < len(blanks); i += 2 {
		blanks[i] = "_"
	}
	if found := machine.FindString(strings.NewReplacer(blanks...).Replace(text)); found != "" {
		p.t.Fatalf("%q needs a substitution in:\n%s", found, text)
	}
	return strings.NewReplacer(p.substitutions...).Replace(text)
}

// take returns the commands up to the first that has the marker, as they are to be typed.
func (p *page) take(marker string) (earlier []string, marked string) {
	p.t.Helper()
	for len(p.commands) > 0 {
		command := p.commands[0]
		if p.commands = p.commands[1:]; strings.Contains(command, marker) {
			return earlier, p.adapt(command)
		}
		earlier = append(earlier, p.adapt(command))
	}
	p.t.Fatalf("no further command has %q", marker)
	return nil, ""
}

// upTo types the commands before the one with the marker, and returns that one.
func (p *page) upTo(marker string) string {
	p.t.Helper()
	earlier, marked := p.take(marker)
	for _, command := range earlier {
		p.run(command)
	}
	return marked
}

// through types the commands up to and with the one that has the marker, which must print the words.
func (p *page) through(marker string, words ...string) string {
	p.t.Helper()
	return p.run(p.upTo(marker), words...)
}

// block returns the first in a language that has the marker.
func (p *page) block(language, marker string) string {
	p.t.Helper()
	for _, block := range blocksOf(p.text, language) {
		if strings.Contains(block, marker) {
			return p.adapt(block)
		}
	}
	p.t.Fatalf("no %s block has %q", language, marker)
	return ""
}

// bring puts a file of the reader's own into the working folder.
func (p *page) bring(name, text string) {
	rig.Must(p.t, write(filepath.Join(p.dir, name), []byte(text), 0o644))
}

// bringSample puts the three orders of examples/orders.csv there.
func (p *page) bringSample(name string) { p.bring(name, read(p.t, release.top, "examples/orders.csv")) }

// atTheTop gives the reader an unpacked tarball of their own to work in.
func (p *page) atTheTop() {
	sh(p.t, release.top, `for name in *; do case $name in bin | lib) ln -s "$PWD/$name" "$1" ;; *) cp -R "$name" "$1" ;; esac; done`, p.dir)
}

func (p *page) lines(folder string) int { return len(rig.Lines(p.t, filepath.Join(p.dir, folder))) }

func want[T comparable](p *page, what string, got, wanted T) {
	p.t.Helper()
	if got != wanted {
		p.t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}
