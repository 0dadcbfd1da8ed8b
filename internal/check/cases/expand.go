package cases

import (
	"strconv"
	"strings"
)

// expand returns the lines that the braces and variables of line stand for.
func expand(line string) []string {
	before, rest, found := strings.Cut(line, "{")
	if !found {
		return []string{substitute(line)}
	}
	inner, after, _ := strings.Cut(rest, "}")
	var lines []string
	for _, choice := range choices(inner) {
		lines = append(lines, expand(before+choice+after)...)
	}
	return lines
}

// choices splits text at the commas outside brackets, and counts out ranges.
func choices(text string) []string {
	var all []string
	depth, start := 0, 0
	for i, r := range text + "," {
		switch {
		case r == '[' || r == '(':
			depth++
		case r == ']' || r == ')':
			depth--
		case r == ',' && depth == 0:
			all = append(all, countOut(text[start:i])...)
			start = i + 1
		}
	}
	return all
}

func countOut(choice string) []string {
	from, to, _ := strings.Cut(choice, "..")
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	if errFirst != nil || errLast != nil {
		return []string{choice}
	}
	var numbers []string
	for n := first; n <= last; n++ {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return numbers
}

func substitute(line string) string {
	var kept []string
	words := strings.Fields(line)
	for i, word := range words {
		if len(word) < 2 || word[0] < 'A' || word[0] > 'Z' || word[1] != '=' {
			kept = append(kept, word)
			continue
		}
		for j := i + 1; j < len(words); j++ {
			words[j] = strings.ReplaceAll(words[j], "$"+word[:1], word[2:])
		}
	}
	return strings.Join(kept, " ")
}
