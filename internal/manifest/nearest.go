package manifest

import "strings"

// Nearest returns the known name that a user who typed name most likely meant.
func Nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	best, bestCost := "", 0
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		cost := 2 * editDistance(name, lower)
		if strings.HasSuffix(lower, "."+name) || strings.HasSuffix(name, "."+lower) {
			cost = min(cost, 3) // a forgotten prefix is likelier than two slips
		}
		if best == "" || cost < bestCost {
			best, bestCost = candidate, cost
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	before, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		before, above, row = above, row, before
		row[0] = i + 1
		for j := range len(b) {
			replace := above[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
