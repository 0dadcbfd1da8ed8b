package cases

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opkit/opkit/internal/format/callfile"
)

// Smaller yields cases like c, but with one size reduced wherever it occurs in
// the shapes of the inputs: the largest size first, and the boldest cut first.
func (c *Case) Smaller() iter.Seq[*Case] {
	var sizes []int
	for _, t := range c.In {
		sizes = append(sizes, t.Dims...)
	}
	slices.Sort(sizes)
	return func(yield func(*Case) bool) {
		for _, size := range slices.Backward(slices.Compact(sizes)) {
			for to := 1; to < size; to += 1 + to/4 {
				smaller, err := Parse(c.Op, c.KeyDType, c.resize(size, to))
				if err == nil && smaller.Work < c.Work && smaller.Reaches(c.KeyDType, c.KeyLayout) && !yield(smaller) {
					return
				}
			}
		}
	}
}

func (c *Case) resize(from, to int) string {
	size := regexp.MustCompile(`\b` + strconv.Itoa(from) + `\b`)
	words := strings.Fields(c.Text)
	for i, word := range words {
		name, _, _ := strings.Cut(word, "=")
		hasValues := strings.Contains(strings.Replace(word, callfile.Constant, "", 1), ":")
		if shape, rest, found := strings.Cut(word, "]"); found && c.Op.InputIndex(name) >= 0 && !hasValues {
			words[i] = size.ReplaceAllString(shape, strconv.Itoa(to)) + "]" + rest
		}
	}
	return strings.Join(words, " ")
}
