package generic_test

import (
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
)

func TestEveryKernelCanBeCancelled(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes large tensors")
	}
	backendtest.CheckCancellation(t, generic.New(), 1<<20, 1<<17, attr.Float32, attr.BFloat16, attr.Int32)
}

func TestNormsOfExtremeRows(t *testing.T) {
	backend := generic.New()
	backendtest.CheckNormsOfExtremeRows[float32](t, backend)
	backendtest.CheckNormsOfExtremeRows[float64](t, backend)
}

func TestHiddenKeysChangeNothing(t *testing.T) { backendtest.CheckHiddenKeys(t, generic.New()) }

func TestStatedValues(t *testing.T) { backendtest.CheckStatedValues(t, generic.New()) }
