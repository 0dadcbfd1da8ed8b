package generic

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// inWholeCopies is the definition of a half-precision kernel.
func inWholeCopies(t *testing.T, wide *kernelapi.Kernel, c *kernelapi.Call) {
	t.Helper()
	inner := kernelapi.Call{Op: c.Op, Attrs: c.Attrs, In: slices.Clone(c.In), Out: slices.Clone(c.Out)}
	for _, tensors := range [][]kernelapi.Tensor{inner.In, inner.Out} {
		for i, x := range tensors {
			if x.DType == attr.BFloat16 {
				tensors[i] = castTo(c, x, attr.Float32)
			}
		}
	}
	if err := wide.Run(&inner); err != nil {
		t.Fatal(err)
	}
	for i, out := range c.Out {
		castInto(c, inner.Out[i], out)
	}
}

// sameBits exempts the payloads of NaN.
func sameBits(a, b kernelapi.Tensor) bool {
	if a.DType != attr.BFloat16 {
		return bytes.Equal(a.Data, b.Data)
	}
	return slices.EqualFunc(kernelapi.Values[attr.BF16](a), kernelapi.Values[attr.BF16](b), func(x, y attr.BF16) bool {
		return x == y || math.IsNaN(float64(x.Float32())) && math.IsNaN(float64(y.Float32()))
	})
}

func definitions() map[string]*meta.Op {
	ops := map[string]*meta.Op{}
	for _, op := range meta.Ops() {
		ops[op.Name] = op
	}
	return ops
}

func TestHalfKernelsEqualThoseOfFloat32(t *testing.T) {
	all, ops, most := New().Describe().Kernels, definitions(), 1<<18
	if testing.Short() {
		most = 1 << 14
	}
	// The others have half-precision kernels of their own, which work without tiles.
	tiled := slices.Concat(
		floatLinalg[float32](), floatElementwise[float32](), comparisons[float32](), functionsOf[float32](),
		normsOf[float32](), convsOf[float32](), searches[float32](),
	)
	rules := slices.Concat(linalgTiles, normTiles, convTiles, searchTiles)
	for i, wide := range slices.Concat(tiled, extremes[float32](), []kernelapi.Kernel{sumKernel[float32](), meanKernel[float32, float32]()}) {
		ran := 0
		for _, c := range cases.For(ops[wide.Op], attr.BFloat16, attr.AnyLayout) {
			filled := c.Fill(1)
			want := filled.Allocate()
			if c.Work > most || wide.Op == "sum" && want.Out[0].DType != attr.BFloat16 {
				continue
			}
			inWholeCopies(t, &wide, want)
			served, err := c.Kernel(all)
			if err != nil {
				t.Fatal(err)
			}
			kernels := []kernelapi.Kernel{*served}
			if i < len(tiled) {
				kernels = append(kernels, widened(attr.BFloat16, wide, max(1, want.Out[0].Len()/50), rules...), widened(attr.BFloat16, wide, want.In[0].Len()/2, rules...))
			}
			for _, k := range kernels {
				got := filled.Allocate()
				if err := k.Run(got); err != nil || !slices.EqualFunc(got.Out, want.Out, sameBits) {
					t.Errorf("%s %s differs from float32's (error: %v)", wide.Op, c.Text, err)
				}
			}
			ran++
		}
		if ran == 0 {
			t.Errorf("%s ran no case", wide.Op)
		}
	}
}

func TestSumInAWiderDTypeEqualsThatOfACast(t *testing.T) {
	all := New().Describe().Kernels
	for from, to := range map[attr.DataType]string{
		attr.Uint8: "int64", attr.Int8: "int64", attr.Float16: "float32", attr.BFloat16: "float32", attr.Float32: "float64",
	} {
		for _, line := range []string{"x=[70001]", "x=[301,77] axis=[0]", "x=[9,5,333] axis=[0,2]", "x=[3,0] axis=[1]", "x=[0,3] axis=[1]"} {
			parsed, err := cases.Parse(definitions()["sum"], from, line+" dtype="+to)
			if err != nil {
				t.Fatal(err)
			}
			filled := parsed.Fill(1)
			got, want := filled.Allocate(), filled.Allocate()
			want.In = []kernelapi.Tensor{castTo(want, want.In[0], want.Out[0].DType)}
			for _, c := range []*kernelapi.Call{got, want} {
				i := slices.IndexFunc(all, func(k kernelapi.Kernel) bool { return k.Op == "sum" && k.DType == c.In[0].DType })
				if err := all[i].Run(c); err != nil {
					t.Fatal(err)
				}
			}
			if !sameBits(got.Out[0], want.Out[0]) {
				t.Errorf("%v to %s, %s: the sums differ", from, to, line)
			}
		}
	}
}

func TestLongProductsKeepRowsTogether(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes large tensors")
	}
	parsed, err := cases.Parse(definitions()["matmul"], attr.BFloat16, "x=[600000,8] y=[600000,8] transpose_x=true")
	if err != nil {
		t.Fatal(err)
	}
	tiles := 0
	count := kernelOf[float32]("matmul", func(*kernelapi.Call) { tiles++ })
	if err := widened(attr.BFloat16, count, tileElements, linalgTiles...).Run(parsed.Fill(1).Allocate()); err != nil || tiles != 1 {
		t.Errorf("got %d tiles (error: %v); want 1", tiles, err)
	}
}

func TestWidenedCallsNeedBoundedScratch(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes large tensors")
	}
	all, ops := New().Describe().Kernels, definitions()
	for _, c := range []struct {
		op, line string
		dtype    attr.DataType
	}{
		{"relu", "x=[12000000]", attr.BFloat16},
		{"less_than", "x=[3,4000000] y=[4000000]", attr.BFloat16},
		{"argmax", "x=[3000,4000] axis=0", attr.BFloat16},
		{"matmul", "x=[1,3000] y=[3000,4000]", attr.BFloat16},
		{"matmul", "x=[3000,4000] y=[4000]", attr.Int8},
		{"max", "x=[12000000]", attr.BFloat16},
		{"mean", "x=[3000,4000] axis=[0]", attr.BFloat16},
		{"sum", "x=[30,100,4000] axis=[0,2]", attr.BFloat16},
		{"sum", "x=[12000000]", attr.Bool},
		{"sum", "x=[12000000] dtype=int64", attr.Uint8},
		{"sum", "x=[3000,4000] axis=[0] dtype=float32", attr.BFloat16},
		{"sum", "x=[12000000] dtype=float64", attr.Float32},
		{"arange", "start=0 end=12000000 dtype=float32", attr.Float32},
	} {
		parsed, err := cases.Parse(ops[c.op], c.dtype, c.line)
		if err != nil {
			t.Fatal(err)
		}
		kernel, err := parsed.Kernel(all)
		if err != nil {
			t.Fatal(err)
		}
		call := parsed.Fill(1).Allocate()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err = kernel.Run(call)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 3*4*tileElements {
			t.Errorf("%s %s allocates %d MiB (error: %v)", c.op, c.line, used>>20, err)
		}
	}
}
