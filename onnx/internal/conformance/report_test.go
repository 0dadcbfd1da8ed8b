package conformance

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// report is the generated end of docs/onnx.md.
type report struct {
	suites  []string       // rows
	refused map[string]int // by reason, the cases that count and do not pass
}

const marker = "<!-- `make conformance` writes the rest of this page. -->\n"

func (r report) refusals() string {
	text := "\n| The cases that do not pass | Cases |\n|---|--:|\n"
	for _, reason := range slices.Sorted(maps.Keys(r.refused)) {
		text += fmt.Sprintf("| %s | %d |\n", reason, r.refused[reason])
	}
	return text
}

// supportedOps has a row for each initial in the standard's domain, and one for each other domain.
func supportedOps() string {
	rows := map[string][]string{}
	for _, key := range table.Keys() {
		if domain, op, foreign := strings.Cut(key, ":"); foreign {
			rows["`"+domain+"`"] = append(rows["`"+domain+"`"], op)
		} else {
			rows[key[:1]] = append(rows[key[:1]], key)
		}
	}
	text := "\n| | Supported ops |\n|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		text += fmt.Sprintf("| %s | %s |\n", name, strings.Join(rows[name], ", "))
	}
	return text
}

func (r report) write(page string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	kept, _, found := strings.Cut(string(old), marker)
	if !found {
		return fmt.Errorf("%s lacks the line %s", page, marker)
	}
	counts := "\n| Suites | Cases | Passed |\n|---|--:|--:|\n" + strings.Join(r.suites, "\n") + "\n"
	return os.WriteFile(page, []byte(kept+marker+supportedOps()+counts+r.refusals()), 0o644)
}
