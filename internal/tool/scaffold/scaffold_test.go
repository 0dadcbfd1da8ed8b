package scaffold

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestTheReadmeBuildsAFileThatCanStart(t *testing.T) {
	if windows, linux := Program("b", "windows"), Program("b", "linux"); windows != "opkit-backend-b.exe" || linux != "opkit-backend-b" {
		t.Errorf("got %s and %s", windows, linux)
	}
	dir := t.TempDir()
	if err := Write(dir, "b", "go", Source{Version: "v1.0.0"}); err != nil {
		t.Fatal(err)
	}
	if readme, err := os.ReadFile(filepath.Join(dir, "README.md")); !strings.Contains(string(readme), "go build -o "+Program("b", runtime.GOOS)+" .") {
		t.Errorf("got %s, %v", readme, err)
	}
}
