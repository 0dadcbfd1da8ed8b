package avx512_test

import (
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/avx512"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/backends/internal/simd"
)

// A backend that wraps this one, or borrows its kernels, skips its start. Permission
// for AMX lasts as long as the process, so no other test here may ask for it.
func TestBorrowedKernelsAskForAMX(t *testing.T) {
	borrowed := avx512.New().Describe()
	if len(borrowed.Kernels) == 0 {
		t.Skip("this is not amd64")
	}
	p := backendtest.Prepare(t, borrowed, "matmul", attr.Int8, "x=[32,64] y=[64,32]")
	if !slices.Contains(p.Kernel.Features, "amxtile") {
		t.Skip("this CPU has no AMX")
	}
	if err, refusal := p.Run(), simd.PermitTiles(); (err == nil) != (refusal == nil) {
		t.Errorf("got %v; want %v", err, refusal)
	}
}
