package apicheck

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add what is new in the API to "+released)

// released lists the API that has been promised, one feature to a line.
const released = "released.txt"

func TestAPIStaysCompatible(t *testing.T) {
	text, err := os.ReadFile(released)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	var current []string
	for _, pkg := range publicPackages(t) {
		current = append(current, features(pkg)...)
	}
	if gone := without(promised, current); len(gone) > 0 {
		t.Fatalf("these have been removed or changed, which breaks programs that use them; keep them, and add a new name instead:\n%s",
			strings.Join(gone, "\n"))
	}
	switch added := without(current, promised); {
	case *update:
		slices.Sort(current)
		if err := os.WriteFile(released, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	case len(added) > 0:
		t.Errorf("these are new; if they are to be kept for ever, record them with make generate:\n%s",
			strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
