package generic_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

func TestFourierTransformIsThePlainSum(t *testing.T) {
	backend := generic.New()
	for _, n := range []int{1, 2, 3, 4, 6, 31, 37, 60, 74, 256, 400, 1031, 40_000, 33_013} {
		p := backendtest.Prepare(t, backend, "fft_c2c", attr.Complex128, fmt.Sprintf("x=[%d]", n))
		if err := p.Run(); err != nil {
			t.Fatal(err)
		}
		x, out := kernelapi.Values[complex128](p.In[0]), kernelapi.Values[complex128](p.Out[0])
		for k := 0; k < n; k += 1 + n/40 {
			var want complex128
			for j, v := range x {
				want += v * cmplx.Rect(1, -2*math.Pi*float64(j*k%n)/float64(n))
			}
			if !(cmplx.Abs(out[k]-want) <= 1e-13*math.Sqrt(float64(n))) {
				t.Fatalf("element %d of %d is %v; want %v", k, n, out[k], want)
			}
		}
	}
}

func TestRealTransformsUndoEachOther(t *testing.T) {
	backend := generic.New()
	for _, n := range []int{1, 6, 7, 37} {
		for _, normalization := range []string{"backward", "forward", "ortho"} {
			p := backendtest.Prepare(t, backend, "fft_r2c", attr.Float64, fmt.Sprintf("x=[%d,2,5] axes=2,0 normalization=%s", n, normalization))
			if err := p.Run(); err != nil {
				t.Fatal(err)
			}
			back := backendtest.Run(t, backend, "fft_c2r", backendtest.Attrs{"axes": []int{2, 0}, "normalization": normalization, "last_dim_size": n}, p.Out[0])
			for i, want := range kernelapi.Values[float64](p.In[0]) {
				if got := kernelapi.Values[float64](back[0])[i]; !(math.Abs(got-want) <= 1e-14) {
					t.Fatalf("length %d, %s: element %d comes back as %v; want %v", n, normalization, i, got, want)
				}
			}
		}
	}
}
