// Package redact takes secrets out of text that a connector made.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[secret]"

const (
	// shortest is the shortest secret that is looked for. A shorter one is part of too many words.
	shortest = 4
	// unmistakable is the length from which a match is no accident.
	unmistakable = 16
)

// Secrets is a set of secrets in their usual spellings. The zero value is empty.
type Secrets struct {
	spellings []string // longest first
}

var passwordInURL = regexp.MustCompile(`(?i)://[^/:@]*:([^/]+)@|password=([^&;\s]+)`)

// New returns the set of the values, of the passwords in those that are URLs, and of the long lines of
// those that have several.
func New(values ...string) Secrets {
	var parts []string
	for _, value := range values {
		parts = append(parts, value)
		if at := strings.LastIndexByte(value, '/'); at > 0 && !strings.Contains(value, "://") {
			parts = append(parts, value[:at]) // an error about a file names its folder
		}
		for _, match := range passwordInURL.FindAllStringSubmatch(value, 8) {
			decoded, _ := url.QueryUnescape(match[1] + match[2])
			parts = append(parts, match[1]+match[2], decoded)
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= unmistakable && !strings.HasPrefix(line, "-----") && len(parts) < 256 {
				parts = append(parts, line)
			}
		}
	}
	var s Secrets
	for _, part := range parts {
		if len(part) >= shortest {
			asJSON, _ := json.Marshal(part)
			inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
			s.spellings = append(s.spellings, part, inner(strconv.Quote(part)), inner(string(asJSON)),
				url.QueryEscape(part), url.PathEscape(part), base64.RawStdEncoding.EncodeToString([]byte(part)))
		}
	}
	slices.Sort(s.spellings)
	s.spellings = slices.Compact(s.spellings)
	slices.SortStableFunc(s.spellings, func(a, b string) int { return len(b) - len(a) })
	return s
}

// Longest returns the length of the longest spelling.
func (s Secrets) Longest() int {
	if len(s.spellings) == 0 {
		return 0
	}
	return len(s.spellings[0])
}

// Cut returns about the first limit bytes of text, with Mark for each secret, also for one that the
// limit would cut in two.
func (s Secrets) Cut(text string, limit int) string {
	var hidden []bool
	window := text[:min(len(text), limit+s.Longest())]
	for _, spelling := range s.spellings {
		for from := 0; ; {
			at := strings.Index(window[from:], spelling)
			if at < 0 {
				break
			}
			if hidden == nil {
				hidden = make([]bool, len(window))
			}
			from += at
			for i := range len(spelling) {
				hidden[from+i] = true
			}
			from += len(spelling)
		}
	}
	kept := text[:min(len(text), limit)]
	if hidden != nil {
		var out strings.Builder
		for i := range len(kept) {
			if !hidden[i] {
				out.WriteByte(kept[i])
			} else if i == 0 || !hidden[i-1] {
				out.WriteString(Mark)
			}
		}
		kept = out.String()
	}
	if len(text) > limit {
		kept += "…"
	}
	return kept
}

// From returns text with Mark for each secret.
func (s Secrets) From(text string) string { return s.Cut(text, len(text)) }

// Error returns err with a message that has no secrets.
func (s Secrets) Error(err error) error {
	if err == nil || s.From(err.Error()) == err.Error() {
		return err
	}
	return redacted{err, s.From(err.Error())}
}

type redacted struct {
	cause   error
	message string
}

func (r redacted) Error() string { return r.message }

func (r redacted) Unwrap() error { return r.cause }

// In reports whether data holds a secret that is too long to be there by accident.
func (s Secrets) In(data []byte) bool {
	return slices.ContainsFunc(s.spellings, func(spelling string) bool {
		return len(spelling) >= unmistakable && strings.Contains(string(data), spelling)
	})
}
