package jsonrow

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Fold returns what is left of a name without case, spacing and underscores.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// UnknownFieldError is the error for a field that has no column. An Inference that is given the object
// finds columns that take it.
type UnknownFieldError struct {
	Name string
}

func (e *UnknownFieldError) Error() string { return fmt.Sprintf("field %.100q has no column", e.Name) }

var errNoName = errors.New("a field has an empty name, which no column can have")

const none = -1

// match is the column that a name stands for, or none.
type match struct {
	name   string
	column int
	exact  bool
}

// matcher deals the members of objects to columns.
type matcher struct {
	declared      bool
	exact, folded map[string]int
	// recent has the last name at each position, since most objects of a stream are written alike.
	recent []match
	// chosen has the position of each column's member.
	chosen []int
}

func newMatcher(columns []batch.Field, declared bool) *matcher {
	m := &matcher{declared: declared, exact: map[string]int{}, folded: map[string]int{}, chosen: make([]int, len(columns))}
	for i, column := range columns {
		m.exact[column.Name] = i
		name := Fold(column.Name)
		if _, taken := m.folded[name]; taken {
			m.folded[name] = none
		} else {
			m.folded[name] = i
		}
	}
	return m
}

func (m *matcher) find(name string) match {
	if column, ok := m.exact[name]; ok {
		return match{name, column, true}
	} else if column, ok := m.folded[Fold(name)]; ok && name != "" {
		return match{name, column, false}
	}
	return match{name, none, false}
}

// deal returns for each column the position of its member, or none.
func (m *matcher) deal(members []Member) ([]int, error) {
	for i := range m.chosen {
		m.chosen[i] = none
	}
	contested := false
	for i := range members {
		if i == len(m.recent) {
			m.recent = append(m.recent, m.find(string(members[i].Name)))
		} else if m.recent[i].name != string(members[i].Name) {
			m.recent[i] = m.find(string(members[i].Name))
		}
		switch found := &m.recent[i]; {
		case found.column == none && m.declared:
		case found.name == "":
			return nil, errNoName
		case found.column == none:
			return nil, &UnknownFieldError{found.name}
		case m.chosen[found.column] == none:
			m.chosen[found.column] = i
		default:
			if contested = true; found.exact {
				m.chosen[found.column] = i
			}
		}
	}
	if contested {
		return m.chosen, m.settle(m.recent[:len(members)])
	}
	return m.chosen, nil
}

// settle judges the members that lost their column to another.
func (m *matcher) settle(matches []match) error {
	for i, loser := range matches {
		if loser.column == none || m.chosen[loser.column] == i {
			continue
		}
		if !m.declared {
			return &UnknownFieldError{loser.name}
		} else if winner := matches[m.chosen[loser.column]]; !winner.exact {
			return fmt.Errorf("fields %.100q and %.100q fit the same column; name the column exactly as one of them", winner.name, loser.name)
		}
	}
	return nil
}
