// Package columns matches the names in a file to the columns of a table.
package columns

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Fold returns a name without its case, spacing and punctuation. Symbols stay, so that "price $" is not
// "price €".
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || unicode.IsPunct(r) && r != '%' && r != '#' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// What Match returns for a name that is no column.
const (
	Unknown = -1
	Ignored = -2
)

// Index finds columns by name. Once no more are added, it is safe for concurrent use.
type Index struct {
	Fields []batch.Field
	exact  map[string]int
	// folded has Unknown where two columns fold alike.
	folded  map[string]int
	ignored []string
}

// New returns an index that passes over the ignored names. Among those, "*" is every unknown one.
func New(fields []batch.Field, ignored []string) *Index {
	x := &Index{}
	for _, name := range ignored {
		if name != "*" {
			name = Fold(name)
		}
		x.ignored = append(x.ignored, name)
	}
	return x.With(fields)
}

// With returns an index of other columns that ignores the same names.
func (x *Index) With(fields []batch.Field) *Index {
	other := &Index{exact: map[string]int{}, folded: map[string]int{}, ignored: x.ignored}
	for _, field := range fields {
		other.Add(field)
	}
	return other
}

// Add appends a column, and reports whether that may change what an earlier Match would return.
func (x *Index) Add(field batch.Field) (collides bool) {
	folded := Fold(field.Name)
	_, collides = x.folded[folded]
	if x.exact[field.Name], x.folded[folded] = len(x.Fields), len(x.Fields); collides {
		x.folded[folded] = Unknown
	}
	x.Fields = append(x.Fields, field)
	return collides
}

// Find returns the column of that name, or else the only one that folds as it does, or Unknown.
func (x *Index) Find(name string) int {
	if i, ok := x.exact[name]; ok {
		return i
	} else if i, ok := x.folded[Fold(name)]; ok {
		return i
	}
	return Unknown
}

// Match returns the column of each name. No two get the same one, and an empty name is Ignored.
func (x *Index) Match(names []string) []int {
	found, taken := make([]int, len(names)), make([]bool, len(x.Fields))
	for _, name := range names {
		if i, ok := x.exact[name]; ok {
			taken[i] = true
		}
	}
	for n, name := range names {
		i := x.Find(name)
		switch {
		case name == "" || len(x.ignored) > 0 && slices.Contains(x.ignored, Fold(name)):
			i = Ignored
		case i == Unknown:
			if _, contested := x.folded[Fold(name)]; !contested && slices.Contains(x.ignored, "*") {
				i = Ignored
			}
		case x.Fields[i].Name == name:
		case taken[i]:
			i = Unknown
		default:
			taken[i] = true
		}
		found[n] = i
	}
	return found
}

// Names returns the columns' names.
func (x *Index) Names() []string {
	names := make([]string, len(x.Fields))
	for i, field := range x.Fields {
		names[i] = field.Name
	}
	return names
}
