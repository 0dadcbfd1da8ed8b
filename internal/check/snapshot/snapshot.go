// Package snapshot keeps lists of promises, one to a line, that only grow.
package snapshot

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

// Update is the -update flag, which make generate gives.
var Update = flag.Bool("update", false, "record new promises in the snapshots")

// Read returns the lines of a snapshot.
func Read(t testing.TB, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

// Check fails if a line of the snapshot is not among current. New lines fail nothing: -update
// records them, and CI fails on a snapshot that make generate would change.
func Check(t testing.TB, path string, current []string) {
	t.Helper()
	promised := Read(t, path)
	if gone := Without(promised, current); len(gone) > 0 {
		t.Fatalf("these have been removed or changed, which breaks programs that use them; keep them, and add a new name instead:\n%s",
			strings.Join(gone, "\n"))
	}
	if *Update {
		lines := slices.Compact(slices.Sorted(slices.Values(current)))
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if added := Without(current, promised); len(added) > 0 {
		t.Logf("these are new; if they are to be kept for ever, record them with make generate:\n%s", strings.Join(added, "\n"))
	}
}

// Without returns the lines that are not among others.
func Without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
