package docs_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

// pkg.go.dev shows every example, but go test runs only those that state their output.
func TestEveryPublicPackageHasAnExample(t *testing.T) {
	var modules []string
	for name := range read(".mod") {
		if name != "go.mod" {
			modules = append(modules, path.Dir(name)+"/")
		}
	}
	public, shown := map[string]bool{}, map[string]bool{}
	for name, code := range read(".go") {
		folder := path.Dir(name)
		hidden := slices.ContainsFunc(strings.Split(folder, "/"), func(part string) bool { return part == "internal" || part == "testdata" })
		if hidden || slices.ContainsFunc(modules, func(module string) bool { return strings.HasPrefix(name, module) }) {
			continue
		}
		file := must(parser.ParseFile(token.NewFileSet(), name, code, parser.ParseComments))
		if strings.HasSuffix(name, "_test.go") {
			shown[folder] = shown[folder] || slices.ContainsFunc(doc.Examples(file), func(e *doc.Example) bool { return e.Output != "" })
		} else if file.Name.Name != "main" {
			public[folder] = true
		}
	}
	if !public["."] {
		t.Errorf("the root package is not among %v", public)
	}
	for folder := range public {
		// Its Serve must be linked with a backend's C code and started by a host, so its example is only compiled.
		if !shown[folder] && folder != "kernelapi/cbackend" {
			t.Errorf("%s has no Example with an Output comment", folder)
		}
	}
}
