package pattern

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSpelledOutExpressionsMatchAsRegexpDoes(t *testing.T) {
	fragments := strings.Split("a|é|東|1|½| | |\u3000|\n|\r|\t|'|'|s|S|ſ|ll|Re|!|\u0301|😀", "|")
	matches := func(find Finder, text string) (ends []int) {
		find(text, func(start, end int) { ends = append(ends, start, end) })
		return ends
	}
	for expression, fast := range spelledOut {
		general, err := compileWithRegexp(expression)
		if err != nil {
			t.Fatal(err)
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 3000 {
			text := ""
			for range random.IntN(12) {
				text += fragments[random.IntN(len(fragments))]
			}
			if got, want := matches(fast, text), matches(general, text); !slices.Equal(got, want) {
				t.Fatalf("%s in %+q: got %v; want %v", expression, text, got, want)
			}
		}
	}
}
