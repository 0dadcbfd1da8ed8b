//go:build unix

package modelcli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/opkit/opkit/backends/native"
)

func TestASmallBackendDoesNotDisplaceTheVectorOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a plugin")
	}
	home := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", filepath.Join(home, ".local/lib/opkit/opkit-backend-small"), "./testdata/small").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("HOME", home)
	t.Setenv("OPKIT_BACKEND_PATH", "")
	os.Unsetenv("OPKIT_BACKEND_PATH")
	rt, err := new(Command).OpenRuntime(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	transports := map[string]string{}
	for _, b := range rt.Backends() {
		transports[b.Name] = b.Transport
	}
	if transports["small"] == "" || transports[native.New().Describe().Name] != "linked" {
		t.Errorf("the backends are %v; want the plugin, and the vector one linked in", transports)
	}
}
