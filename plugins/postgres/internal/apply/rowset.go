package apply

// RowSet is a set of positions in a batch: row i is bit i%8 of byte i/8. Staging stores this form.
type RowSet []byte

// Has reports whether a row is in the set.
func (s RowSet) Has(row int) bool { return row>>3 < len(s) && s[row>>3]&(1<<(row&7)) != 0 }

// Add puts a row in the set.
func (s *RowSet) Add(row int) {
	if missing := row>>3 + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]byte, missing)...)
	}
	(*s)[row>>3] |= 1 << (row & 7)
}
