// Package nearest finds the names that someone may have meant.
package nearest

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// longest bounds the bytes of a name that are compared and shown, since names may come from a file.
const longest = 128

// Phrase lists the few names that are most like name, as in `the nearest are "a", "b"`. There must be one.
func Phrase(name string, names iter.Seq[string]) string {
	const shown = 3
	type candidate struct {
		name     string
		distance int
	}
	var best []candidate
	wanted := comparedPart(name)
	for other := range names {
		have := comparedPart(other)
		distance := 2 * Distance(wanted, have)
		if strings.HasSuffix(have, "."+wanted) || strings.HasSuffix(wanted, "."+have) { // checkpoints differ in a prefix such as "bert."
			distance = 1
		}
		best = append(best, candidate{other, distance})
		slices.SortFunc(best, func(a, b candidate) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.name, b.name)) })
		best = best[:min(len(best), shown)]
	}
	var quoted []string
	for _, c := range best {
		quoted = append(quoted, fmt.Sprintf("%.*q", longest, c.name))
	}
	if len(quoted) == 1 {
		return "the nearest is " + quoted[0]
	}
	return "the nearest are " + strings.Join(quoted, ", ")
}

func comparedPart(name string) string { return strings.ToLower(name[max(len(name)-longest, 0):]) }

// Distance is the Levenshtein distance between the bytes of a and b.
func Distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
