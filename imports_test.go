package opkit_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The rows of the table in docs/architecture.md. A name covers the packages
// under it, and the longest name that matches counts.
var importOrder = [][]string{
	{"attr"},
	{"meta"},
	{"internal/standard"},
	{"kernelapi"},
	{"internal/format/nearest"},
	{"registry"},
	{"internal/format/printable"}, // messages at every level quote what plugins and files say
	{"internal/memory"},
	{"internal/kernel"},
	{"internal/proto"},
	{"internal/format"},
	{"internal/check", "tokenizer"},
	{"kernelapi/serve", "kernelapi/cbackend"},
	{"backends"},
	{"internal/plugin", "internal/check/conform/process", "internal/tool"},
	{"internal/exec/record", "internal/exec/packing", "internal/exec/backend", "internal/exec/graph", "internal/exec/operand"},
	{"internal/exec/resolve", "internal/exec/pass"},
	{"internal/exec/plan"},
	{"internal/exec/run"},
	{"internal/exec/build", "internal/admin"},
	{""},
	{"internal/importer"},
	{"kerneltest", "tensorio", "p2p", "embedder", "metrics", "onnx", "paddle", "internal/check/soak"},
	{"internal/server"},
	{"cmd", "internal/check/testplugin", "docs"},
}

const module = "github.com/opkit/opkit"

func rowOf(t *testing.T, path string) int {
	name := strings.TrimPrefix(strings.TrimPrefix(path, module), "/")
	for {
		if row := slices.IndexFunc(importOrder, func(names []string) bool { return slices.Contains(names, name) }); row >= 0 {
			return row
		}
		parent := strings.LastIndexByte(name, '/')
		if parent < 0 {
			t.Fatalf("%s has no row in the import order", path)
		}
		name = name[:parent]
	}
}

func TestImportOrder(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && rowOf(t, imported) > rowOf(t, paths[0]) {
				t.Errorf("%s imports %s, which comes after it", paths[0], imported)
			}
		}
	}
}
