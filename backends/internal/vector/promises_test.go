package vector

import (
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

func TestEveryKernelCanBeCancelled(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes large tensors")
	}
	// A norm takes a row in one call of the assembly, and so declines long ones instead.
	backend := testBackend(t).Describe()
	backend.Kernels = slices.DeleteFunc(slices.Clone(backend.Kernels), func(k kernelapi.Kernel) bool { return k.Op == "layer_norm" || k.Op == "rms_norm" })
	backendtest.CheckCancellation(t, backend, 1<<22, 1<<20, attr.Float32)
}

func TestNormsOfExtremeRows(t *testing.T) {
	backendtest.CheckNormsOfExtremeRows[float32](t, testBackend(t))
	backendtest.CheckNormsOfExtremeRows[float64](t, testBackend(t))
}

func TestHiddenKeysChangeNothing(t *testing.T) { backendtest.CheckHiddenKeys(t, testBackend(t)) }

func TestStatedValues(t *testing.T) { backendtest.CheckStatedValues(t, testBackend(t)) }
