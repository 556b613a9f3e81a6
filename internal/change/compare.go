package change

import (
	"fmt"
	"slices"
	"strings"
)

// Spell returns a line for each row, sorted. Values are as fmt.Sprint spells them, and nil is NULL.
func Spell(rows [][]any) (lines []string) {
	for _, row := range rows {
		var line strings.Builder
		for _, value := range row {
			if value == nil {
				line.WriteString("NULL ")
			} else {
				fmt.Fprintf(&line, "%q ", fmt.Sprint(value))
			}
		}
		lines = append(lines, line.String())
	}
	slices.Sort(lines)
	return lines
}

// Difference is empty if both have the same lines, each as often.
func Difference(got, want []string) string {
	const shown = 8
	has, due := count(got), count(want)
	var wrong []string
	for line, n := range has {
		if due[line] == 0 {
			wrong = append(wrong, fmt.Sprintf("should not be there: %.300s", line))
		} else if n != due[line] {
			wrong = append(wrong, fmt.Sprintf("there %d times, not %d: %.300s", n, due[line], line))
		}
	}
	for line := range due {
		if has[line] == 0 {
			wrong = append(wrong, fmt.Sprintf("missing: %.300s", line))
		}
	}
	if len(wrong) == 0 {
		return ""
	}
	if slices.Sort(wrong); len(wrong) > shown {
		wrong = append(wrong[:shown], fmt.Sprintf("and %d more", len(wrong)-shown))
	}
	return fmt.Sprintf("the target has %d rows and should have %d\n%s", len(got), len(want), strings.Join(wrong, "\n"))
}

func count(lines []string) map[string]int {
	counts := map[string]int{}
	for _, line := range lines {
		counts[line]++
	}
	return counts
}
