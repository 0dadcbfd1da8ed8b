// Package tabletest helps to test the examples that read a table.
package tabletest

import (
	"path/filepath"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/tensorio"
)

// Save writes nested slices to a .npy file, and returns its path. The test then sees no installed plugin.
func Save(t *testing.T, values any) string {
	t.Helper()
	t.Setenv("OPKIT_BACKEND_PATH", "")
	rt, err := opkit.Open(t.Context(), opkit.WithoutAccelerationWarning())
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	s, path := rt.NewScope(t.Context()), filepath.Join(t.TempDir(), "table.npy")
	s.Fail(tensorio.Save(path, s.Tensor(values)))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	return path
}
