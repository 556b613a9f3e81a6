// Package rowset marks rows of a batch, such as those that were set aside.
package rowset

// Set is a set of positions in a batch: row i is bit i%8 of byte i/8. Staging formats store this form.
type Set []byte

// Has reports whether a row is in the set.
func (s Set) Has(row int) bool { return row>>3 < len(s) && s[row>>3]&(1<<(row&7)) != 0 }

// Add puts a row in the set.
func (s *Set) Add(row int) {
	if missing := row>>3 + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]byte, missing)...)
	}
	(*s)[row>>3] |= 1 << (row & 7)
}
