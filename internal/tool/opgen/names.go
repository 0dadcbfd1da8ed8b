package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// spellings are the words that Go names do not merely capitalise. A file of
// definitions adds its own with a line such as
//
//	//opgen:spell ArgMin CumSum
var spellings = map[string]string{"argmax": "ArgMax", "matmul": "MatMul", "rms": "RMS", "topk": "TopK"}

var (
	spellDirective = regexp.MustCompile(`(?m)^//opgen:spell (.*)$`)
	dimensions     = regexp.MustCompile(`[0-9]d$`) // as in Conv2D
)

func readSpellings(folder string) error {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for _, line := range spellDirective.FindAllStringSubmatch(string(source), -1) {
			for word := range strings.FieldsSeq(line[1]) {
				spellings[strings.ToLower(word)] = word
			}
		}
	}
	return nil
}

func goName(snake string) string {
	var name string
	for word := range strings.SplitSeq(snake, "_") {
		if spelled, ok := spellings[word]; ok {
			name += spelled
		} else {
			name += dimensions.ReplaceAllStringFunc(strings.ToUpper(word[:1])+word[1:], strings.ToUpper)
		}
	}
	return name
}

// paramName leaves the first word in lower case.
func paramName(snake string) string {
	first, rest, found := strings.Cut(snake, "_")
	if !found {
		return snake
	}
	return first + goName(rest)
}
