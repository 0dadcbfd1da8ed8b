package generic

import (
	"math"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/random"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// No seed would reach these words within a test.
func TestTheMostExtremeRandomWords(t *testing.T) {
	type draw struct {
		op    string
		dtype attr.DataType
		word  uint32
	}
	wanted := map[draw]float64{
		{"uniform", attr.Float32, 0}:                                0,
		{"uniform", attr.Float32, math.MaxUint32}:                   1 - 0x1p-24, // never 1
		{"uniform", attr.BFloat16, math.MaxUint32}:                  1 - 0x1p-8,
		{"uniform", attr.Float64, math.MaxUint32}:                   1 - 0x1p-52,
		{"gaussian", attr.Float32, 0}:                               -math.Sqrt(64 * math.Ln2),
		{"gaussian", attr.Float64, 0}:                               -math.Sqrt(106 * math.Ln2),
		{"gaussian", attr.Float32, math.MaxUint32}:                  0,
		{"gaussian", attr.Float64, math.MaxUint32}:                  0x1p-26,
		{"truncated_gaussian_random", attr.Float32, 0}:              -2,
		{"truncated_gaussian_random", attr.Float64, math.MaxUint32}: 2,
	}
	for d, want := range wanted {
		loops := portableRandomLoops()
		loops.Philox = func(dst []uint32, _, _ uint64, _ uint32) {
			for i := range dst {
				dst[i] = d.word
			}
		}
		out := kernelapi.Tensor{Tensor: meta.Tensor{DType: d.dtype, Dims: []int{2}}, Data: attr.Bytes(make([]uint64, 2))[:2*d.dtype.Size()]}
		limit, _ := attr.ScalarOf(1).To(d.dtype)
		call := &kernelapi.Call{Out: []kernelapi.Tensor{out}, Attrs: meta.Attrs{
			{Name: "min", Value: attr.Of(attr.ScalarOf(0))}, {Name: "max", Value: attr.Of(limit)},
			{Name: "mean", Value: attr.Of(0.0)}, {Name: "std", Value: attr.Of(1.0)}, {Name: "seed", Value: attr.Of(int64(1))},
		}}
		for _, k := range random.Kernels(loops) {
			if k.Op == d.op && k.DType == d.dtype {
				_ = k.Run(call) // these kernels never fail
			}
		}
		got, tolerance := attr.ScalarAt(d.dtype, out.Data, 1).Float(), 1e-6*math.Abs(want)
		if d.op == "uniform" {
			tolerance = 0
		}
		if !(math.Abs(got-want) <= tolerance) {
			t.Errorf("%+v gives %v, want %v", d, got, want)
		}
	}
}
