package generic_test

import (
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func TestEveryOpHasAKernelForEachOfItsDTypes(t *testing.T) {
	served := map[string]meta.DTypeSet{}
	for _, k := range generic.New().Describe().Kernels {
		served[k.Op] |= meta.SetOf(k.DType)
	}
	for _, op := range meta.Ops() {
		if !op.View && served[op.Name] != op.DTypes {
			t.Errorf("%s has kernels for %v; want %v", op.Name, served[op.Name], op.DTypes)
		}
	}
}

func TestDataErrorsNameTheElement(t *testing.T) {
	table, bad := kernelapi.NewTensor(make([]int32, 6), 3, 2), kernelapi.NewTensor([]int32{1, 2, 0, 7}, 2, 2)
	for op, c := range map[string]struct {
		x, y kernelapi.Tensor
		want string
	}{
		"divide":    {bad, bad, "integer division by zero: y[1,0] is 0"},
		"gather":    {table, bad, "index[1,1] is 7, which is out of range for a length of 3; want -3 to 2"},
		"embedding": {bad, table, "x[1,1] is 7, which is out of range for a length of 3; want 0 to 2"},
	} {
		if _, err := backendtest.Try(t, generic.New(), op, nil, c.x, c.y); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v; want %q", op, err, c.want)
		}
	}
	_, err := backendtest.Try(t, generic.New(), "gather", nil, kernelapi.NewTensor([]int32{}, 0, 2), bad)
	if want := "index[0,0] is 1, which is out of range: the axis is empty"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("gather gives %v; want %q", err, want)
	}
}

// Small whole numbers make every order of summing exact, so the blocked product must equal the plain one.
func TestBlockedProductEqualsThePlainOne(t *testing.T) {
	const m, k, n = 67, 531, 133
	p := backendtest.Prepare(t, generic.New(), "matmul", attr.Float32, "x=[2,531,67]~ties y=[531,133]~ties transpose_x=true")
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	x, y := kernelapi.Values[float32](p.In[0]), kernelapi.Values[float32](p.In[1])
	for at, got := range kernelapi.Values[float32](p.Out[0]) {
		batch, i, j, want := at/(m*n), at/n%m, at%n, float32(0)
		for l := range k {
			want += x[(batch*k+l)*m+i] * y[l*n+j]
		}
		if got != want {
			t.Fatalf("out[%d,%d,%d] is %v, want %v", batch, i, j, got, want)
		}
	}
}

func TestSumDoesNotStallAlongAnyAxis(t *testing.T) {
	const n = 1 << 18
	tenths := slices.Repeat([]float32{0.1}, 4*n)
	for _, c := range []struct{ dims, axes []int }{
		{[]int{4, n}, []int{1}}, {[]int{n, 4}, []int{0}}, {[]int{2, n, 2}, []int{1}}, {[]int{n / 2, 4, 2}, []int{0, 2}},
	} {
		out := backendtest.Run(t, generic.New(), "sum", backendtest.Attrs{"axis": c.axes}, kernelapi.NewTensor(tenths, c.dims...))
		// Pairs of equal terms add exactly.
		if got := kernelapi.Values[float32](out[0]); !slices.Equal(got, slices.Repeat([]float32{tenths[0] * n}, 4)) {
			t.Errorf("the sums of %v along %v are %v", c.dims, c.axes, got)
		}
	}
}

func TestSumOfAVastEmptyTensor(t *testing.T) {
	out := backendtest.Run(t, generic.New(), "sum", backendtest.Attrs{"axis": []int{0, 2}}, kernelapi.NewTensor[float32](nil, 1<<50, 2, 0))
	if got := kernelapi.Values[float32](out[0]); !slices.Equal(got, []float32{0, 0}) {
		t.Errorf("got %v, want two zeros", got)
	}
}

func TestTopKRanksNaNHighestAndKeepsTiesInOrder(t *testing.T) {
	nan := float32(math.NaN())
	x := kernelapi.NewTensor([]float32{1, 0, 1, 0, 1, 0, nan, 1, 0, nan}, 10)
	for largest, want := range map[bool][]int64{true: {6, 9, 0}, false: {1, 3, 5}} {
		out := backendtest.Run(t, generic.New(), "topk", backendtest.Attrs{"k": 3, "largest": largest}, x)
		if got := kernelapi.Values[int64](out[1]); !slices.Equal(got, want) {
			t.Errorf("with largest=%v the indices are %v, want %v", largest, got, want)
		}
	}
}

// Where the compiler fuses a product, the results no longer have these hashes.
func TestSameBitsOnEveryArchitecture(t *testing.T) {
	const image = "[2,5,6,7]"
	for line, want := range map[string]uint64{
		"matmul x=[9,300] y=[300,9]":                                         0x4bf013bfb13ce9a2,
		"linear x=[9,33] weight=[33,9] bias=[9] activation=silu":             0x7c1a2569547db8b,
		"attention q=" + image + " k=" + image + " v=" + image + " mask=[5]": 0xda12d866865aae74,
		"gelu x=[999]":                             0xaaafc9ff4f32d3b9,
		"gelu x=[999] approximate=true":            0x1a712e3cc8a96a24,
		"log_softmax x=[9,99]":                     0xa784be210f8997b4,
		"layer_norm x=[9,99] scale=[99] bias=[99]": 0x64e46038cfe8e7a3,
		"batch_norm x=" + image + " mean=[5] variance=[5]~positive scale=[5] bias=[5]": 0x2ca19b7116a392af,
		"conv2d input=" + image + " filter=[4,5,3,3] bias=[4]":                         0x192e3142193d0185,
		"arange start=0.1 end=99 step=0.3":                                             0x3b74c4bce41c3a96,
		"divide x=complex128[99] y=complex128[99]":                                     0xfbba7bed886a3aa5,
		"abs x=complex128[99]":                                                         0xb5eb76cf63028b19,
	} {
		op, args, _ := strings.Cut(line, " ")
		hash := fnv.New64a()
		for _, dtype := range []attr.DataType{attr.Float32, attr.Float64} {
			p := backendtest.Prepare(t, generic.New(), op, dtype, args)
			if err := p.Run(); err != nil {
				t.Fatal(err)
			}
			hash.Write(p.Out[0].Data)
		}
		if got := hash.Sum64(); got != want {
			t.Errorf("%s hashes to %#x, want %#x", line, got, want)
		}
	}
}

func BenchmarkLayers(b *testing.B) {
	for _, line := range []string{
		"matmul x=[128,384] y=[384,1536]",
		"matmul x=[1,2048] y=[2048,2048]",
		"linear x=[128,384] weight=[1536,384] bias=[1536] transpose_weight=true activation=gelu",
		"attention q=[1,128,12,32] k=[1,128,12,32] v=[1,128,12,32]",
		"conv2d input=[1,64,56,56] filter=[64,64,3,3] paddings=1",
	} {
		op, args, _ := strings.Cut(line, " ")
		b.Run(op, func(b *testing.B) {
			p := backendtest.Prepare(b, generic.New(), op, attr.Float32, args)
			for b.Loop() {
				if err := p.Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
