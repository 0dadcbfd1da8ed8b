package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opkit/opkit/internal/check/stopwatch"
)

func header(w io.Writer, titles ...string) {
	line(w, titles...)
	fmt.Fprintf(w, "|---|%s\n", strings.Repeat("--:|", len(titles)-1))
}

func line(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

// duration is empty for a time that was not measured. Its space does not break.
func duration(ns float64) string {
	if ns == 0 {
		return ""
	}
	return strings.ReplaceAll(stopwatch.Format(ns), " ", "\u00a0")
}

func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", a/b)
}

func megabytes(n int) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }

// publish replaces what stands between a report's markers in a page.
func publish(path, name, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->\n"
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, begin, end)
	}
	return os.WriteFile(path, []byte(before+begin+text+end+after), 0o644)
}
