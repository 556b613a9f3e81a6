package conformance

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
)

// Report prints results for people, and keeps them.
type Report struct {
	Out      io.Writer
	Manifest *abi.Manifest

	results []Result
}

// Add prints a result. What the summary says once is left out here.
func (r *Report) Add(result Result) {
	if len(r.results) == 0 || r.results[len(r.results)-1].Engine != result.Engine {
		r.printf("\n%s\n", result.Engine)
	}
	r.results = append(r.results, result)
	if result.Status == Skipped && result.Took == 0 {
		return
	}
	lines := slices.DeleteFunc(strings.Split(result.Detail, "\n"), func(line string) bool { return line == "" || line == noReader || line == sharedTarget })
	if result.Logs != "" {
		lines = slices.Concat(lines, []string{"the connector's log ends:"}, strings.Split(result.Logs, "\n"))
	}
	if len(lines) == 1 && len(lines[0]) <= 70 {
		r.printf("  %-9s %s: %s\n", result.Status, result.Name, lines[0])
		return
	}
	r.printf("  %-9s %s\n", result.Status, result.Name)
	for _, line := range lines {
		r.printf("              %s\n", line)
	}
}

// Count returns how many results have a status.
func (r *Report) Count(status Status) (n int) {
	for _, result := range r.results {
		if result.Status == status {
			n++
		}
	}
	return n
}

// Conclude prints the counts, and what became of the guarantee.
func (r *Report) Conclude() {
	r.printf("\n%s %s: %d passed, %d failed, %d unproven, %d skipped\n", r.Manifest.Name, r.Manifest.Version,
		r.Count(Passed), r.Count(Failed), r.Count(Unproven), r.Count(Skipped))
	var broken, doubted, omitted bool
	var reasons []string
	for _, result := range r.results {
		if group, _, _ := strings.Cut(result.Name, "/"); group == string(abi.Local) || group == string(abi.Coordinated) {
			broken, doubted = broken || result.Status == Failed, doubted || result.Status == Unproven
			omitted = omitted || result.Status == Skipped && result.Took == 0
		}
		for _, reason := range []string{noReader, sharedTarget} {
			if strings.Contains(result.Detail, reason) && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	switch claim := "The claim of " + string(r.Manifest.Guarantee) + " delivery"; {
	case broken:
		r.printf("%s does not hold.\n", claim)
	case doubted:
		r.printf("%s is unproven: the connector came through every fault, but rows may have been lost, doubled or changed.\n", claim)
	case omitted:
		r.printf("%s was not fully checked.\n", claim)
	case r.Count(Failed) > 0: // any check can find a row lost or doubled
		r.printf("%s is not established while other checks fail.\n", claim)
	default:
		r.printf("%s held.\n", claim)
	}
	for _, reason := range reasons {
		r.printf("Checks are unproven because %s.\n", reason)
	}
}

// printf keeps a connector's control characters from the terminal.
func (r *Report) printf(format string, args ...any) {
	_, _ = io.WriteString(r.Out, strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return unicode.ReplacementChar
		}
		return c
	}, fmt.Sprintf(format, args...)))
}
