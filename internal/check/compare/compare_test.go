package compare

import (
	"math"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func vector[T attr.Element](values ...T) kernelapi.Tensor {
	return kernelapi.NewTensor(values, len(values))
}

func TestBitsExemptsOnlyNaNPayloads(t *testing.T) {
	nan, otherNaN := math.Float32frombits(0x7fc00000), math.Float32frombits(0xffc00123)
	if err := Bits("out", vector(nan, 1), vector(otherNaN, 1)); err != nil {
		t.Error(err)
	}
	if Bits("out", vector(complex(nan, 1)), vector(complex(otherNaN, 2))) == nil {
		t.Error("a NaN real part excused the imaginary one")
	}
	err := Bits("out",
		kernelapi.NewTensor([]float32{1, nan, 0, 4}, 2, 2),
		kernelapi.NewTensor([]float32{1, 2, math.Float32frombits(1 << 31), 4}, 2, 2))
	if d, ok := err.(*Difference); !ok || d.Count != 2 || d.First[1].Index[0] != 1 || d.First[1].Index[1] != 0 { //nolint:errorlint // never wrapped
		t.Errorf("got %v", err)
	}
}

func TestWithin(t *testing.T) {
	inf := math.Inf(1)
	for _, test := range []struct {
		want, got float64
		ok        bool
	}{
		{1, 1.25, true}, {1, 1.75, false}, {1, math.NaN(), false}, {math.NaN(), 1, false}, {math.NaN(), math.NaN(), true},
		{inf, inf, true}, {inf, -inf, false}, {inf, 1, false}, {1, inf, false}, {1e39, inf, true}, {1e39, -inf, false},
	} {
		err := Within("out", vector(test.want), vector(float32(test.got)), func(int) float64 { return 0.5 })
		if (err == nil) != test.ok {
			t.Errorf("want %v, got %v: %v", test.want, test.got, err)
		}
	}
}

func TestBounds(t *testing.T) {
	reference := []kernelapi.Kernel{{Op: "halves", DType: attr.Float64, Run: func(c *kernelapi.Call) error {
		x, out := kernelapi.Values[float64](c.In[0]), kernelapi.Values[float64](c.Out[0])
		out[0], out[1] = x[0]+x[1], x[2]+x[3]
		return nil
	}}}
	const epsilon = 0x1p-23
	// The true outputs are 0.25 and 64, each of two terms.
	for of, size := range map[meta.Magnitude]float32{meta.OfResult: 0.25, meta.OfResultOrOne: 1, meta.OfTerms: 8, meta.OfLargestResult: 64} {
		op := &meta.Op{
			Name: "halves", Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}},
			Bound: meta.Bound{Epsilons: 2, PerTerm: 1, Of: of},
			Infer: func(c *meta.Call) error { c.Out[0].Set(c.In[0].DType, attr.NCHW, 2); return nil },
		}
		c, err := cases.New(op, []kernelapi.Tensor{vector[float32](4.125, -3.875, 60, 4)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		expected, err := Expect(c, reference, false)
		if err != nil {
			t.Fatal(err)
		}
		for epsilons, ok := range map[float32]bool{4: true, 5: false} {
			err := expected.Check([]kernelapi.Tensor{vector(0.25+epsilons*epsilon*size, 64)})
			if (err == nil) != ok {
				t.Errorf("magnitude %d, off by %v epsilons: %v", of, epsilons, err)
			}
		}
	}
}
