package examples_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// An example must still build when it is copied into another module, with examples/internal.
func TestExamplesImportNothingInternal(t *testing.T) {
	const module = `"github.com/opkit/opkit/`
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			name, ours := strings.CutPrefix(imported.Path.Value, module)
			if ours && !strings.HasPrefix(name, "examples/") && strings.Contains("/"+name, "/internal") {
				t.Errorf("%s imports %s", path, imported.Path.Value)
			}
		}
		checked++
		return nil
	})
	if err != nil || checked == 0 {
		t.Errorf("checked %d files: %v", checked, err)
	}
}
