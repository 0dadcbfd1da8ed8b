package released

import (
	"strings"
	"testing"

	"github.com/opkit/opkit/internal/check/testplugin"
)

func TestTheReleasedHostSeesNoBatchOnlyKernel(t *testing.T) {
	needRelease(t)
	folder := t.TempDir()
	testplugin.Install(t, folder, testplugin.Behaviour{Name: "device", Batches: []string{"add", "relu"}})
	then.opsctl(t, folder, `"values":[0,2]`, "run relu x=[-1,2] --backend device --json")
	if keys := then.opsctl(t, folder, "builtin", "list add --json"); strings.Contains(keys, "device") {
		t.Errorf("the kernels of add are %s", keys)
	}
	now.opsctl(t, folder, "device", "list add --json")
}
